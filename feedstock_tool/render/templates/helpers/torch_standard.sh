# The oldest C++ in which the headers of this job's pytorch compile.
torch_standard=17
for record in "${PREFIX}"/conda-meta/pytorch-[0-9]*.json; do
  if [[ -e "${record}" ]] && printf '%s\n' pytorch-2.14 "${record##*/}" | sort -V -C; then torch_standard=20; fi
done
