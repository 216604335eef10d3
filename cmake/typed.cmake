# A typed file is compiled once for each dtype of sparse/number.h, through a wrapper that is named
# after it, such as typed/spmv_f32.c. So no two typed files may have one name.
function(typed_sources result)
  set(wrappers)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source STEM stem)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY src)
    foreach(type "f32;4;0" "f64;8;0" "c64;8;1" "c128;16;1")
      list(POP_FRONT type name bytes is_complex)
      set(wrapper ${PROJECT_BINARY_DIR}/typed/${stem}_${name}.c)
      file(CONFIGURE OUTPUT ${wrapper} CONTENT "#define UM_NUMBER_BYTES ${bytes}
#define UM_IS_COMPLEX ${is_complex}
#include \"${source}\" // NOLINT(bugprone-suspicious-include)
")
      list(APPEND wrappers ${wrapper})
    endforeach()
  endforeach()
  set(${result} ${wrappers} PARENT_SCOPE)
endfunction()

function(unmoat_typed_isa_sources flags)
  typed_sources(wrappers ${ARGN})
  unmoat_isa_sources("${flags}" ${wrappers})
endfunction()
