# follow_capability NUMBER FILE...: turns each of nvcc's targets in the files, such as sm_70, into sm_NUMBER.
follow_capability() (
  target='([0-9]+[af]?|(\{[^}]*\})+|\$[({][[:alnum:]_]+[)}])'
  # Each target is marked first, so that the loop goes on to the next one.
  mark="s#(^|[^/[:alnum:]_])(compute|sm)_${target}([^/.[:alnum:]_]|$)#\1\2_@TARGET@\5#"
  sed -E -i -e :next -e "${mark}" -e 't next' -e "s#@TARGET@#$1#g" \
    -e "s#\b(arch[\"', =]+)(native|all-major|all)\b#\1sm_$1#g" "${@:2}"
  # Without -code, -arch=compute_70 gives PTX alone.
  grep -qE '(^|\W)(-|--gpu-)code\b' "${@:2}" || sed -E -i "s#(-arch(itecture)?[\"', =]+)compute_#\1sm_#g" "${@:2}"
)
