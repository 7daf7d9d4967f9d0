# shellcheck shell=bash
# Completion for viewtide. Commands and flags come from the program's own help, and views from the configuration.

_viewtide() {
  local program=$1 current=$2 previous=$3 config=viewtide.toml command='' words i
  for ((i = 1; i < COMP_CWORD; i++)); do
    case ${COMP_WORDS[i]} in
      -c | --config) config=${COMP_WORDS[++i]} ;;
      -*) ;;
      *) command=${command:-${COMP_WORDS[i]}} ;;
    esac
  done

  COMPREPLY=()
  case $previous in -c | --config | --from | --to | --limit | --timeout | --after) return ;; esac
  if [[ $current == -* ]]; then
    words=$("$program" ${command:+"$command"} --help | grep -oE -- '--[a-z-]+')
  elif [[ -z $command ]]; then
    words=$("$program" --help | sed -nE '/^Subcommands/,/^$/s/^  ([a-z]+) .*/\1/p')
  else
    # compgen expands its words, so only plain names are offered.
    words=$("$program" check --json -c "$config" 2>/dev/null | sed -nE 's/^\{"view": "([A-Za-z0-9_.-]+)".*/\1/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _viewtide viewtide
