# replace_or_fail OLD NEW FILE...: replaces literal text, and fails if a file doesn't hold it.
replace_or_fail() (
  set +x
  for file in "${@:3}"; do
    text=$(cat "${file}" && echo .) || exit
    text=${text%.}
    if [[ "${text}" != *"$1"* ]]; then
      echo "${file} does not hold the text to replace: $1" >&2
      exit 1
    fi
    text=${text//"$1"/"$2"}
    printf '%s' "${text}" >"${file}"
  done
)
