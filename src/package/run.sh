#!/bin/sh
# Compiles one version of the regression and runs its tests, with a JDK and a POSIX shell alone.
#
# Usage: ./run.sh wc|ric|buggy|rfc [TIMES] [OPTION]...
#
#   --jvm-arg ARG           an argument for the JVM of the tests, as are the words of REGMINER_JVM_ARGS
#   --agent JAR[=OPTIONS]   a Java agent for that JVM
#   --keep DIR              saves each run's output, and the files that it wrote
#   --time-scale FACTOR     multiplies the time limit
#   --optimize              turns on the optimising compiler
#   --count                 goes on after a failure, and counts the failures
#   --no-schedule           runs a race without its schedule, and counts
#
# Exits with 0 if the tests pass, 1 if they fail or hang, and 2 if they could not be run. A race is
# run as often as it needs, or TIMES times, and stops at its first failure. Nothing is written here.
set -eu
umask 022
case ${JAVA_TOOL_OPTIONS-}${JDK_JAVA_OPTIONS-}${_JAVA_OPTIONS-} in
  *-javaagent* | *-agent*) echo 'run.sh: an agent in the environment is not passed on; name it with --agent' >&2 ;;
esac
unset CDPATH JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS JDK_JAVAC_OPTIONS _JAVA_OPTIONS CLASSPATH

status=2
work=
trap 'set +e; cd /; [ -z "$work" ] || remove "$work"; exit "$status"' EXIT
trap 'exit' HUP INT PIPE TERM

say() {
  printf 'run.sh: %s\n' "$*" >&2
}

stop() {
  say "$@"
  exit
}

# Gets into folders that a test has locked.
remove() {
  rm -rf "$@" 2>/dev/null || { chmod -R u+rwx "$@" && rm -rf "$@"; }
}

# property NAME: what the JDK says of itself.
property() {
  printf '%s\n' "$settings" | sed -n "s/^ *$1 = //p"
}

find_jdk() {
  settings=$("${JAVA_HOME:+$JAVA_HOME/bin/}javac" -J-XshowSettings:properties -J-Dfile.encoding=UTF-8 -version 2>&1) ||
    stop "no JDK works${JAVA_HOME:+ in $JAVA_HOME}; install JDK $jdk and set JAVA_HOME to it"
  java_home=$(property java.home)
  java_home=${java_home%/jre}
  found=$(property java.specification.version)
  found=${found#1.}
  [ "$found" = "$jdk" ] ||
    say "this is JDK $found, and $version was recorded under JDK $jdk; if its verdict differs, set JAVA_HOME to that"
}

make_work_folder() {
  parent=$(cd -- "${TMPDIR:-/tmp}" 2>/dev/null && pwd -P) || parent=/tmp
  # A colon cannot be part of a class path.
  case $parent in *:*) parent=/tmp ;; esac
  for attempt in 1 2 3 4 5 6 7 8 9; do
    if mkdir -m 711 "$parent/regminer-$$-$attempt" 2>/dev/null; then
      work=$parent/regminer-$$-$attempt
      return
    fi
  done
  stop "cannot make a folder in $parent; set TMPDIR to one that you can write to"
}

# The verdicts were recorded without root's rights, under which no file is ever read-only.
give_up_root() {
  owner=
  [ "$(id -u)" = 0 ] || return 0
  drop='setpriv --reuid=65534 --regid=65534 --clear-groups'
  owner=65534:65534
  # shellcheck disable=SC2016 # The inner shell expands it.
  $drop /bin/sh -c 'test -x "$1" && test -d "$2"' sh "$java_home/bin/java" "$work/tmp" 2>/dev/null && return
  drop='setpriv --bounding-set=-all --inh-caps=-all'
  owner=
  $drop "$java_home/bin/java" -version 2>/dev/null && return
  drop=
  say "running as root, as setpriv does not work here; a test of file permissions may give another verdict"
}

# copy FOLDER FILE...
copy() {
  folder=$1
  shift
  mkdir -p "$folder"
  # cp would write through a link that is in the way.
  for file; do
    [ ! -h "$folder/${file##*/}" ] || rm -f "$folder/${file##*/}"
  done
  cp -RPf "$@" "$folder"
}

# start FOLDER [NAME=VALUE...] PROGRAM ARGUMENT...: runs it there, with nothing of the caller's environment.
start() (
  mkdir -p "$1" && cd "$1" && shift || exit 125
  exec $drop env -i "PATH=$java_home/bin:/usr/local/bin:/usr/bin:/bin" "JAVA_HOME=$java_home" \
    "HOME=$work/home" "TMPDIR=$work/tmp" LC_ALL=C.UTF-8 TZ=UTC "$@" </dev/null
)

# compile REQUEST...
compile() {
  start "$root" java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xss16m \
    -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote \
    -cp "$work/runner:$java_home/lib/tools.jar" regminer.Javac "$@" ||
    stop "$version does not compile under JDK $found"
}

# Runs the tests with the arguments that the user has asked for, which are on one line each.
run_with_arguments() (
  IFS=$newline
  set -f
  # shellcheck disable=SC2086 # It is to be split.
  set -- $schedule_option $arguments
  unset IFS
  set +f
  run_tests "$@"
)

# Copies the user's agents to where the tests' user can read them.
attach_agents() {
  number=0
  while IFS= read -r agent; do
    [ -n "$agent" ] || continue
    number=$((number + 1))
    jar=${agent%%=*}
    mkdir "$work/agent$number"
    cp -- "$jar" "$work/agent$number" || stop "cannot read the agent $jar"
    chmod -R a+rX "$work/agent$number"
    arguments="-javaagent:$work/agent$number/${jar##*/}${agent#"$jar"}$newline$arguments"
  done <<END
$agents
END
}

# Saves a run that has ended, as the next numbered folder.
keep_run() {
  number=1
  while [ -e "$keep/$version/$number" ]; do number=$((number + 1)); done
  kept=$keep/$version/$number
  mkdir -p "$kept"
  cp "$work/output.txt" "$kept"
  find project home tmp -type f | while IFS= read -r file; do
    cmp -s "$file" "built/${file#project/}" || copy "$kept/${file%/*}" "$file"
  done
}

usage="usage: ./run.sh wc|ric|buggy|rfc [TIMES] [OPTION]..., with the options at the top of this script"
newline='
'
version=
asked_times=
arguments=$(printf '%s' "${REGMINER_JVM_ARGS-}" | tr -s ' \t' '\n\n')
agents=
keep=
scale=1
is_natural=
is_counting=
while [ $# -gt 0 ]; do
  option=$1
  shift
  case $option in
    --jvm-arg=* | --agent=* | --keep=* | --time-scale=*) set -- "${option#*=}" "$@" && option=${option%%=*} ;;
    --jvm-arg | --agent | --keep | --time-scale) [ $# -gt 0 ] || stop "$option needs a value" ;;
  esac
  case $option in
    --jvm-arg) arguments=$arguments$newline$1 && shift ;;
    --agent) agents=$agents$newline$1 && shift ;;
    --keep) keep=$(mkdir -p -- "$1" && cd -- "$1" && pwd -P) && shift || stop "cannot make the folder $1" ;;
    --time-scale) scale=$1 && shift ;;
    --optimize) arguments=-XX:TieredStopAtLevel=4$newline$arguments ;;
    --count) is_counting=yes ;;
    --no-schedule) is_natural=yes is_counting=yes ;;
    wc | ric | buggy | rfc) [ -z "$version" ] && version=$option || stop "$usage" ;;
    -*) stop "$usage" ;;
    *) [ -n "$version" ] && [ -z "$asked_times" ] && asked_times=${option:-none} || stop "$usage" ;;
  esac
done
[ -n "$version" ] || stop "$usage"
case $scale in *[!0-9.]* | *.*.*) scale= ;; esac
case $scale in *[1-9]*) ;; *) stop "--time-scale takes a number above 0" ;; esac
case $0 in */*) here=${0%/*}/ ;; *) here=. ;; esac
package=$(cd -- "$here" && pwd -P)
[ -f "$package/runner/$version.sh" ] || stop "this script works only in its package's folder; unpack all of it"

# Sets jdk, recorded, and the times and conditions with a schedule and without, and defines build, launch and run_tests.
# shellcheck source=/dev/null
. "$package/runner/$version.sh"
if [ -n "$is_natural" ]; then
  times=$natural_times conditions=$natural_conditions schedule_option=
fi
times=${asked_times:-$times}
case $times in '' | 0* | *[!0-9]* | ??????*) stop "TIMES is a number from 1 to 99999" ;; esac

drop=
find_jdk
make_work_folder
root=$work/project
mkdir "$work/home" "$work/tmp"
cp -RP "$package/runner" "$work"
ln -s "$java_home/lib" "$work/jdk-lib"
[ ! -d "$package/jars" ] || cp -RP "$package/jars" "$work"
cp -RP "$package/versions/$version" "$work/layers"
chmod -R u+w,a+rX "$work/runner" "$work/layers"
[ ! -d "$work/jars" ] || chmod -R u+w,a+rX "$work/jars"
mv "$work/layers/project" "$root"
attach_agents
# The user's agents may write their results as the JVM shuts down.
[ -z "$arguments" ] || arguments=$arguments$newline-Dregminer.shutdownMillis=10000
[ "$scale" = 1 ] || arguments=$arguments$newline-Dregminer.timeScale=$scale
cd "$root"

say "compiling $version"
set -- "$work"/runner/core/*.java
[ -z "$conditions" ] || set -- "$@" -cp agent.jar "$work"/runner/agent/*.java
start "$work/runner" javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -J-XX:-UsePerfData \
  -J-XX:+UnlockDiagnosticVMOptions -J-XX:-BytecodeVerificationRemote -nowarn -encoding UTF-8 \
  -proc:none -d . "$@" || stop "JDK $found cannot compile the runner; use JDK $jdk"
if [ -n "$conditions" ]; then
  mkdir -p "$work/runner/boot/regminer"
  mv "$work/runner/regminer/trace" "$work/runner/boot/regminer"
fi
build || stop "$version could not be built"
cd "$work"
[ "$times$keep" = 1 ] || cp -RP "$root" "$work/built"
give_up_root

run=1
failures=0
while :; do
  [ -z "$owner" ] || chown -hR "$owner" "$root" "$work/home" "$work/tmp"
  code=0
  if [ -z "$keep" ]; then
    run_with_arguments || code=$?
  else
    run_with_arguments >"$work/output.txt" 2>&1 || code=$?
    cat "$work/output.txt"
    keep_run
  fi
  if [ "$code$is_counting" = 81yes ]; then
    failures=$((failures + 1)) code=80
  fi
  [ "$code" = 80 ] && [ "$run" -lt "$times" ] || break
  say "$version has passed $((run - failures)) of up to $times runs"
  run=$((run + 1))
  remove "$root" "$work/home" "$work/tmp"
  mkdir "$work/home" "$work/tmp"
  cp -RP "$work/built" "$root"
done

case $code in
  80) result=0 verdict=passes ;;
  81) result=1 verdict=fails ;;
  82) stop "the test framework did not run the tests of $version" ;;
  *)
    # These codes stand for signals from outside, unless the tests are known to exit with them.
    case $code in
      129 | 130 | 137 | 143)
        case $recorded in *"exit code $code "*) ;; *) stop "the JVM was killed (signal $((code - 128)))" ;; esac
        ;;
    esac
    launch -version 2>/dev/null || stop "JDK $found does not start with the options of $version; use JDK $jdk"
    run_tests() { launch "$@" -version; }
    run_with_arguments >/dev/null 2>&1 || stop "JDK $found does not start with your arguments and agents"
    result=1 verdict="ends its JVM with code $code"
    ;;
esac
if [ "$code$is_counting" = 80yes ]; then
  result=$((failures > 0)) verdict="fails in $failures of $times runs"
elif [ "$times" != 1 ]; then
  verdict="$verdict (run $run of $times)"
fi
say "$version $verdict; recorded: $recorded"
status=$result
