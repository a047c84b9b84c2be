# replace_if_found OLD NEW FILE...: replaces literal text wherever a file holds it.
replace_if_found() (
  set +x
  for file in "${@:3}"; do
    text=$(cat "${file}" && echo .) || exit
    text=${text%.}
    text=${text//"$1"/"$2"}
    printf '%s' "${text}" >"${file}"
  done
)
