# These take the place of functions of run.sh. They are given $plan, $results and the queue $suite.

# What was recorded says nothing about an edited project.
say() {
  case $* in *"; recorded: "* | compiling*) ;; *) printf '%s\n' "$*" >&2 ;; esac
}

# A resource may have been deleted.
copy() {
  folder=$1
  shift
  for file; do
    shift
    if [ -e "$file" ] || [ -h "$file" ]; then set -- "$@" "$file"; fi
  done
  mkdir -p "$folder"
  [ $# = 0 ] || cp -RP --remove-destination "$@" "$folder"
}

# Production classes come before jars on the class path, so a new org.junit.Assert would be believed.
remove_library_classes() {
  for output; do
    while IFS= read -r folder; do
      [ ! -d "$root/$output/$folder" ] || rm -f "$root/$output/$folder"/*.class
    done <"$plan/library-packages"
  done
}

# run_queue FILE RESULTS [JVM ARGUMENT]...: starts JVMs until every line of the file has had its turn.
run_queue() {
  queue=$results/queue into=$results/$2
  cp "$1" "$queue"
  shift 2
  [ -z "$owner" ] || chown -hR "$owner" "$results"
  while [ -s "$queue" ]; do
    waiting=$(wc -l <"$queue")
    launch_queue_runner "$@" || [ $? = 80 ] || tail -n 1 "$into" | sed -n 's/^STARTED /FAILED /p' >>"$into"
    [ "$(wc -l <"$queue")" -lt "$waiting" ] || break
  done
}

# run.sh calls this up to $times times, for as long as it ends with 80. The suite is run in the last of those calls.
run_tests() {
  outcome=80
  if [ -f "$plan/triggers" ]; then
    for_outputs remove_library_classes
    : >"$results/triggers"
    run_queue "$plan/triggers" triggers "$@"
    [ "$(grep -ac '^PASSED ' "$results/triggers")" = "$(wc -l <"$plan/triggers")" ] || outcome=81
    [ "$outcome" = 81 ] || [ "$run" = "$times" ] || return 80
  fi
  conditions=$natural_conditions
  run_queue "$suite" suite
  # An edit is not blamed for a test that fails at random.
  if [ -f "$plan/others" ] && [ "$outcome" = 80 ]; then
    sed -n 's/^PASSED //p' "$results/suite" >"$work/passed"
    grep -aFxv -f "$work/passed" "$plan/others" | sed 's/#.*//' |
      awk -F '\t' 'FILENAME == "-" { again[$0]; next } $4 in again' - "$suite" >"$work/again"
    run_queue "$work/again" suite
  fi
  return "$outcome"
}
