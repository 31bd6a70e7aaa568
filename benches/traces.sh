#!/bin/bash
# Writes what Maven, Gradle and the JUnit console print of some regressions' failures, for `cargo bench -- queries --traces`.
# It runs the projects' tests without a sandbox.
#
# Usage: traces.sh OUT CONSOLE_JAR ID...
# CONSOLE_JAR is junit-platform-console-standalone 1.x. regminer, jq, mvn and gradle are on the PATH.
set -u
mkdir -p "$1"
out=$(realpath "$1") console=$(realpath "$2")
shift 2
work=$(mktemp -d)
# A home of its own, so that only this script's daemon is stopped.
export GRADLE_USER_HOME=$work/home
trap 'gradle --stop >/dev/null; sleep 3; rm -rf "$work"' EXIT

# Keeps a tool's output only if it shows the test failing, and not the build.
keep() { grep -Eq "$2" "$work/log" && cp "$work/log" "$out/$1" || echo "$1: the test did not fail" >&2; }

for id; do
  bug=$work/$id
  regminer checkout "$id" --at buggy -w "$bug" >/dev/null && regminer d4j compile -w "$bug" >/dev/null || continue
  property() { regminer d4j export -p "$1" -w "$bug"; }
  name=$(regminer show "$id" --json | jq -r '.tests[0] | split("[")[0]')
  module=$bug/$(regminer show "$id" --json | jq -r .module)
  classpath=$(property cp.test) jdk=$(property java.home) classes=$(cd "$bug" && realpath "$(property dir.bin.tests)")

  (cd "$bug" && JAVA_HOME=$jdk timeout 300 mvn -B test -Dtest="$name" -DfailIfNoTests=false \
    -Dsurefire.failIfNoSpecifiedTests=false) >"$work/log" 2>&1
  keep "$id.maven" '<<< (FAILURE|ERROR)'

  runner=useTestNG launcher=
  if [[ $classpath != *testng* ]]; then
    runner=useJUnitPlatform launcher=$console:
    (cd "$module" && timeout 60 "$jdk/bin/java" -cp "$launcher$classpath" org.junit.platform.console.ConsoleLauncher \
      --disable-ansi-colors -m "$name") >"$work/log" 2>&1
    keep "$id.console" '^Failures \('
  fi

  # The projects are built with Maven, so Gradle is given their compiled tests.
  mkdir -p "$work/gradle" && touch "$work/gradle/settings.gradle"
  cat >"$work/gradle/build.gradle" <<GRADLE
plugins { id 'java' }
test {
    $runner()
    classpath = files('$launcher$classpath'.split(':'))
    testClassesDirs = files('$classes')
    workingDir = '$module'
    executable = '$jdk/bin/java'
    timeout = java.time.Duration.ofMinutes(1)
}
GRADLE
  gradle -p "$work/gradle" --offline --console plain test --tests "${name/\#/.}" >"$work/log" 2>&1
  keep "$id.gradle" ' > .* FAILED'
  rm -rf "$bug"
done
