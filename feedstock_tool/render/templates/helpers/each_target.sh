# each_target PATTERN SEPARATOR: PATTERN once for each target, with 80 in place of @ and 8.0 in place of %.
each_target() (
  { set +x; } 2>/dev/null
  separator=
  for number in ${cuda_archs//;/ }; do
    text=${1//@/${number}}
    printf '%s%s' "${separator}" "${text//%/${number%?}.${number: -1}}"
    separator=$2
  done
)
