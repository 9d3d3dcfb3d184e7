# Completion for hone and honed. Commands and options come from the program's own --help.

_hone() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local command=("${COMP_WORDS[0]}") help subcommands word words=
  _hone_read_help() {
    help=$("${command[@]}" --help 2>/dev/null)
    subcommands=$(sed -n '/^Subcommands:/,/^$/s/^  \([a-z]\+\) .*/\1/p' <<<"$help")
  }
  _hone_read_help
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ -n $word ]] && grep -qxF -- "$word" <<<"$subcommands"; then
      command+=("$word")
      _hone_read_help
    fi
  done
  case $previous in
    --as) words="kernel trace loops c llvm cuda asm" ;;
    --target) words="cpu cuda aarch64: hexagon:" ;;
    --strategy) words="evolutionary replay-trace random" ;;
    --task-scheduler) words="gradient round-robin" ;;
    --cost-model) words="xgboost xgboost-alone prior random" ;;
    --state | --config | --join | --preload | --inputs | --expect | --output | -o) ;;
    *) [[ $current == -* ]] && words=$(grep -oE -- '--[a-z][a-z-]+' <<<"$help" | sort -u) || words=$subcommands ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _hone hone honed
