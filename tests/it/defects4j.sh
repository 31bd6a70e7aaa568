#!/bin/sh
# A repair experiment as one writes it from Defects4J's documentation. It knows nothing of regminer.
# Usage: defects4j.sh PATCH
set -eu
patch=$1

for pid in $(defects4j pids); do
  for bid in $(defects4j bids -p "$pid"); do
    dir=$PWD/${pid}_${bid}_buggy
    defects4j checkout -p "$pid" -v "${bid}b" -w "$dir"
    cd "$dir"
    defects4j compile
    defects4j test
    grep '^--- ' failing_tests

    trigger=$(defects4j export -p tests.trigger)
    classpath=$(defects4j export -p cp.test)
    java -cp "$classpath" org.junit.runner.JUnitCore "${trigger%%::*}" | grep '^Tests run'

    git apply --directory="$(defects4j export -p dir.src.classes)" "$patch"
    defects4j compile
    java -cp "$classpath" org.junit.runner.JUnitCore "${trigger%%::*}" | grep '^OK'
    defects4j test -t "$trigger"
    defects4j test
    cd ..
  done
done
