# shellcheck shell=bash
_tensorloupe() {
  local lines line typed=$2 words=("${COMP_WORDS[@]:1:COMP_CWORD-1}")
  [ "${COMP_WORDS[COMP_CWORD]}" = = ] && typed=
  mapfile -t lines < <("$1" complete "${words[@]}" "$typed" 2>/dev/null)
  COMPREPLY=()
  for line in "${lines[@]:1}"; do
    # Tensors' names come from files, so they are quoted.
    printf -v line %q "$line"
    COMPREPLY+=("$line")
  done
  if [ "${lines[0]-}" = files ]; then
    if ((${#COMPREPLY[@]})); then
      mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$typed")
      compopt -o filenames 2>/dev/null
    else
      compopt -o default 2>/dev/null
    fi
  fi
  return 0
}
complete -F _tensorloupe tensorloupe
