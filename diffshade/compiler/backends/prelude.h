/* What generated kernels need from their target. CUDA C++ under NVRTC, else C. */
typedef unsigned int uint;
typedef long long word;

#ifdef __CUDACC__
#define INLINE static __device__ __forceinline__
#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK)
#define EACH_SPAN const int batch = blockIdx.x / (int)spans, span = blockIdx.x - batch * (int)spans;
#define EACH_LANE(count) \
  _Pragma("unroll 1") for (int lane = span * BLOCK + threadIdx.x, end = count; lane < end; lane += (int)spans * BLOCK)
#define ROLLED _Pragma("unroll 1")
/* A thread that sums many lanes asks for its next rows early. A prefetch past the end does not fault. */
#define PREFETCH(place) asm volatile("prefetch.global.L2 [%0];" :: "l"(&place))
#define TABLE static const
#define LONG_TAPE_BITS 4
typedef float sum;

INLINE float least(float a, float b) { return fminf(a, b); }
INLINE float most(float a, float b) { return fmaxf(a, b); }
INLINE float quotient(float a, float b) { return __fdiv_rn(a, b); }
INLINE float inverse_root(float x) { return rsqrtf(x); }
INLINE float log_2(float x) { return __log2f(x); }
/* x less its whole turns. 2 pi is subtracted as the nearest float and then the rest (Cody and Waite's reduction). */
INLINE float one_turn(float x) {
  float turns = rintf(x * 0.159154943f);
  return fmaf(turns, 1.74845553e-7f, fmaf(turns, -6.28318548f, x));
}
/* The hardware sine has an absolute error, which near zero would be all of the value. */
INLINE float sine(float x) { return fabsf(x) < 0.0625f ? x - x * x * x * 0.16664f : __sinf(one_turn(x)); }
INLINE float cosine(float x) { return __cosf(one_turn(x)); }
INLINE float power(float x, float y) { return y == 0.0f ? 1.0f : exp2f(y * __log2f(x)); }
INLINE int to_int(float x) { return __float2int_rz(x); }
INLINE uint to_uint(float x) { return __float2uint_rz(x); }
INLINE int float_bits(float x) { return __float_as_int(x); }
INLINE float bits_float(int x) { return __int_as_float(x); }
INLINE int trailing_zeros(int x) { return __ffs(x) - 1; }

/* A butterfly reduction: every lane of the warp ends with the sum. */
INLINE float warp_total(float x) {
  for (int distance = 16; distance; distance /= 2) x += __shfl_xor_sync(0xffffffffu, x, distance);
  return x;
}
/* Atomics on one address queue up, and neighbouring pixels often share a triangle or a texel. So each run of lanes with
   one target sums among itself first, by a segmented reduction, and only its first lane adds. */
struct Run {
  uint active;
  int left;  /* lanes from this one to the end of its run */
  bool is_first;
  __device__ __forceinline__ Run(const float* place) : active(__activemask()) {
    uint lane = threadIdx.x % 32, target = (uint)((word)place >> 2), before = __shfl_up_sync(active, target, 1);
    is_first = before != target || !((active << 1) >> lane & 1);
    uint continuing = __ballot_sync(active, !is_first);
    left = __ffs(~(continuing >> 1 >> lane));
  }
  __device__ __forceinline__ bool reaches(int distance) const { return __any_sync(active, left > distance); }
  __device__ __forceinline__ float from(int distance, float value) const {
    float other = __shfl_down_sync(active, value, distance);
    return left > distance ? other : 0.0f;
  }
};
/* The steps of that reduction. The first three need no vote, so the shuffles of several sums can overlap. */
#define EACH_DISTANCE(run) \
  _Pragma("unroll") for (int distance = 1; distance < 32 && (distance < 8 || run.reaches(distance)); distance *= 2)
INLINE void add(int* place, int value) { atomicAdd(place, value); }
#define ADD add
INLINE int advance(int* cursor) { return atomicAdd(cursor, 1); }
INLINE void keep_least(word* place, word key) { atomicMin(place, key); }
INLINE bool claim(int* place, int value) { return !atomicCAS(place, 0, value); }
#ifdef FIXED_POINT_BITS
/* Integer sums do not depend on their order. The first run finds the largest term, which scales the second. */
struct total {
  unsigned long long sum;
  uint largest, is_scaled;
  __device__ void operator+=(float term) {
    if (!is_scaled) atomicMax(&largest, __float_as_uint(fabsf(term)));
    else atomicAdd(&sum, __double2ll_rn(ldexp((double)term, FIXED_POINT_BITS + 127 - (int)(largest >> 23))));
  }
};
INLINE void add(total* place, float value) { *place += value; }
INLINE void add2(total* place, float x, float y) { place[0] += x; place[1] += y; }
INLINE void add4(total* place, float x, float y, float z, float w) { place[0] += x; place[1] += y; place[2] += z; place[3] += w; }
#else
typedef float total;
INLINE void add(float* place, float value) {
  Run run(place);
  EACH_DISTANCE(run) value += run.from(distance, value);
  if (run.is_first) atomicAdd(place, value);
}
/* A hash grid has over a hundred of these, which inlined would take most of its time to compile. */
static __device__ __noinline__ void add2(float* place, float x, float y) {
  Run run(place);
  EACH_DISTANCE(run) { x += run.from(distance, x); y += run.from(distance, y); }
  if (!run.is_first) return;
#if __CUDA_ARCH__ >= 900
  asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" :: "l"(place), "f"(x), "f"(y));
#else
  atomicAdd(place, x); atomicAdd(place + 1, y);
#endif
}
INLINE void add4(float* place, float x, float y, float z, float w) {
  Run run(place);
  EACH_DISTANCE(run) {
    x += run.from(distance, x); y += run.from(distance, y); z += run.from(distance, z); w += run.from(distance, w);
  }
  if (!run.is_first) return;
#if __CUDA_ARCH__ >= 900
  asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" :: "l"(place), "f"(x), "f"(y), "f"(z), "f"(w));
#else
  atomicAdd(place, x); atomicAdd(place + 1, y); atomicAdd(place + 2, z);
  if (w != 0.0f) atomicAdd(place + 3, w);
#endif
}
#endif

/* Per-thread sums go through the warp, then the block, to one atomic each. */
#define BEGIN_SUMS(count) __shared__ float warp_sums[count][BLOCK / 32];
#define SHARE_SUM(k, value) { float part = warp_total(value); if (threadIdx.x % 32 == 0) warp_sums[k][threadIdx.x / 32] = part; }
#define SUMS_SHARED __syncthreads();
#define EACH_SUM(count) for (int k = threadIdx.x; k < count; k += BLOCK)
#define SUM(k) block_total(warp_sums[k])
INLINE float block_total(const float* parts) {
  float whole = 0.0f;
  for (int i = 0; i < BLOCK / 32; i++) whole += parts[i];
  return whole;
}

#else
#define INLINE static inline __attribute__((always_inline))
#define KERNEL static __attribute__((noinline)) void
#define EACH_SPAN \
  for (word job = worker; job < batches * spans; job += workers) \
    for (int batch = job / spans, span = job % spans, once = 1; once; once = 0)
#define EACH_LANE(count) \
  for (int first = span * BLOCK, end = count; first < end; first += spans * BLOCK) \
    for (int lane = first, last = first + BLOCK < end ? first + BLOCK : end; lane < last; lane++)
#define ROLLED
#define PREFETCH(place)
#define TABLE static const
#define LONG_TAPE_BITS 8
#define bool _Bool  /* not a typedef, since C23 makes it a keyword */
typedef double sum;
typedef float total;
float fabsf(float), floorf(float), truncf(float), rintf(float), sqrtf(float), exp2f(float), log2f(float);
float sinf(float), cosf(float), acosf(float), tanhf(float), atan2f(float, float), powf(float, float);

/* Like fminf and fmaxf, these prefer a number to NaN, but they need no call. */
INLINE float least(float a, float b) { float m = a < b ? a : b; return b != b ? a : m; }
INLINE float most(float a, float b) { float m = a > b ? a : b; return b != b ? a : m; }
INLINE float quotient(float a, float b) { return a / b; }
INLINE float inverse_root(float x) { return 1.0f / sqrtf(x); }
INLINE float log_2(float x) { return log2f(x); }
INLINE float sine(float x) { return sinf(x); }
INLINE float cosine(float x) { return cosf(x); }
INLINE float power(float x, float y) { return x < 0.0f && y != 0.0f ? __builtin_nanf("") : powf(x, y); }
INLINE int to_int(float x) { return fabsf(x) < 2147483648.0f ? (int)x : x > 0.0f ? 2147483647 : x < 0.0f ? -2147483647 - 1 : 0; }
INLINE uint to_uint(float x) { return x >= 4294967296.0f ? 4294967295u : x > 0.0f ? (uint)x : 0u; }
INLINE int float_bits(float x) { int bits; __builtin_memcpy(&bits, &x, 4); return bits; }
INLINE float bits_float(int bits) { float x; __builtin_memcpy(&x, &bits, 4); return x; }
INLINE int trailing_zeros(int x) { return __builtin_ctz(x); }

/* Each worker adds into a copy of its own, which keeps sums repeatable. */
#define ADD(place, value) (*(place) += (value))
/* A worker that is alone needs no locked instruction, which would be half of the rasterizer's time. */
#define advance(cursor) (workers == 1 ? (*(cursor))++ : __atomic_fetch_add(cursor, 1, __ATOMIC_RELAXED))
INLINE bool claim(int* place, int value) { return __sync_bool_compare_and_swap(place, 0, value); }
#define keep_least(place, key) keep_least_among(workers, place, key)
INLINE void keep_least_among(word workers, word* place, word key) {
  if (workers == 1) { *place = key < *place ? key : *place; return; }
  word seen = __atomic_load_n(place, __ATOMIC_RELAXED);
  while (key < seen && !__atomic_compare_exchange_n(place, &seen, key, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
}
INLINE void add2(float* place, float x, float y) { place[0] += x; place[1] += y; }
INLINE void add4(float* place, float x, float y, float z, float w) { place[0] += x; place[1] += y; place[2] += z; place[3] += w; }

#ifdef DLL_ENTRY  /* Windows calls this as it loads a library that was linked without start-up code. */
int DLL_ENTRY(void* library, uint reason, void* reserved) { return 1; }
#endif

/* Subnormal numbers are a hundred times slower on x86. Like a GPU, a kernel that need not be exact takes them as 0. */
#if defined(__SSE2__) && !EXACT
#define FLUSH_SUBNORMALS 0x8040  /* the flush-to-zero and denormals-are-zero bits of the MXCSR register */
#define RUN(call) \
  { uint mode = __builtin_ia32_stmxcsr(); __builtin_ia32_ldmxcsr(mode | FLUSH_SUBNORMALS); call; __builtin_ia32_ldmxcsr(mode); }
#else
#define RUN(call) { call; }
#endif
#ifdef __AVX__  /* Other code is slowed down by what is left in the wide registers. */
#define LEAVE __builtin_ia32_vzeroupper()
#else
#define LEAVE
#endif

/* Any number of threads call this with one `launch`: the shares taken so far, their number, the number of workers, and
   then each worker's arguments. The workers of one share run in turn. */
#define ENTRY(length, call) \
  void run(word* launch) { \
    for (word share; (share = __atomic_fetch_add(launch, 1, __ATOMIC_RELAXED)) < launch[1];) \
      for (word worker = share; worker < launch[2]; worker += launch[1]) { \
        const word* words = launch + 3 + worker * length; \
        RUN(call) \
      } \
    LEAVE; \
  }

#define BEGIN_SUMS(count) float span_sums[count];
#define SHARE_SUM(k, value) span_sums[k] = value;
#define SUMS_SHARED
#define EACH_SUM(count) for (int k = 0; k < count; k++)
#define SUM(k) span_sums[k]
#endif

INLINE int int_quotient(int a, int b) { return b == 0 ? -1 : b == -1 ? (int)(0u - a) : a / b; }
INLINE int int_remainder(int a, int b) { return b == 0 ? -1 : b == -1 ? 0 : a % b; }

/* Lock-free union-find by Rem's algorithm, with path splitting (Dhulipala, Hong and Shun, "ConnectIt", 2020). A parent
   comes before its child in a scrambled order, which keeps the trees shallow (Jayanti and Tarjan 2016). */
INLINE int parent_of(const volatile int* parents, int row) { int link = parents[row]; return link ? link - 1 : row; }
/* A bijection, by odd multipliers and an xorshift, so two rows never tie. */
INLINE uint scrambled(uint row) { row *= 0x9e3779b1u; return (row ^ row >> 15) * 0x85ebca77u; }
INLINE void unite(int* parents, int a, int b) {
  for (int above_a, above_b; (above_a = parent_of(parents, a)) != (above_b = parent_of(parents, b));) {
    /* Go on from the row whose parent comes later. A root is linked, and any other row skips its parent from now on. */
    bool is_a = scrambled(above_a) > scrambled(above_b);
    int row = is_a ? a : b, above = is_a ? above_a : above_b, further = parent_of(parents, above);
    if (row == above && claim(parents + row, (is_a ? above_b : above_a) + 1)) return;
    if (row != above) ((volatile int*)parents)[row] = further + 1;
    b = is_a ? b : a;
    a = above;
  }
}
/* A rewinding loop keeps 2^bits states at each of 16 / bits scales, and replays an iteration once for each scale. */
#define TAPE(bits) (16 / bits << bits)
INLINE int tape_scale(int step, int bits) { return trailing_zeros(step) & (16 - bits); }
INLINE int tape_slot(int step, int bits) {
  return step ? tape_scale(step, bits) * ((1 << bits) / bits) + (step >> tape_scale(step, bits) & (1 << bits) - 1) : 0;
}
