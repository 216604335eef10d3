/* What the example's kernel takes from HIP's headers, so that it compiles where there is no ROCm.
 */
// NOLINTBEGIN(bugprone-reserved-identifier)
#define __global__ __attribute__((global))
__attribute__((device)) void __syncthreads();
__attribute__((device)) int __syncthreads_and(int holds);
// NOLINTEND(bugprone-reserved-identifier)

struct coordinates {
    unsigned x;
};
#define threadIdx (coordinates{__builtin_amdgcn_workitem_id_x()})
#define blockIdx (coordinates{__builtin_amdgcn_workgroup_id_x()})
