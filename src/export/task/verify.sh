#!/bin/bash
# Runs the hidden tests on a clean copy of the project, which gets only the production files of /testbed.
#
# Beside this script:
#   tests/, replaced   the hidden test files, and the paths that they replace or delete
#   editable           the production files
#   triggers           the queue of the regression's own tests
#   others             the other tests that have to pass
#   sites              the lines at which the schedule of a race delays threads
plan=$(cd "$(dirname "$0")" && pwd)
. /opt/task/package.sh

# moved_line FILE LINE: where a line of the clean project is in /testbed.
moved_line() {
  diff -aw "$project/$1" "/testbed/$1" 2>/dev/null | awk -F '[acd]' -v line="$2" '/^[0-9]/ {
    n = split($1, old, ","); m = split($2, new, ",")
    if (old[n] + 0 < line + 0) offset = new[m] - old[n]
  } END { print line + offset }'
}

tar -xzf /opt/task/project.tar.gz -C "$project"
script=$(cat "$package/runner/buggy.sh")
while IFS=$'\t' read -r site line file; do
  script=${script/"$site:$line:"/"$site:$(moved_line "$file" "$line"):"}
done <"$plan/sites"
printf '%s\n' "$script" >"$package/runner/buggy.sh"

(cd "$project" && cat "$plan/replaced" "$plan/editable" | xargs -r -d '\n' rm -f --)
[ ! -d "$plan/tests" ] || cp -RP "$plan/tests/." "$project"
grep -aFx -f "$plan/editable" "$scratch/present" | tar -C /testbed --verbatim-files-from -T - -cf - |
  tar -xf - --no-same-owner -C "$project"

# Nothing that the project prints may pass for a result, or for a marker of the harness.
run_package "$plan/suite" 2>&1 | sed 's/>>>>>/> > >/g; s/^/| /'
echo

# report RESULTS: a line for each test that is named on standard input.
report() {
  awk -v results="$1" '
    BEGIN { while ((getline row <results) > 0) seen[row] }
    { passes = ("PASSED " $0) in seen; print "[junit] [" (passes ? "PASS" : "FAIL") "] " $0 }'
}
{
  cut -f 4- "$plan/triggers" | report "$results/triggers"
  report "$results/suite" <"$plan/others"
} >"$scratch/report"
cat "$scratch/report"
[ -s "$scratch/report" ] && ! grep -aq '^\[junit\] \[FAIL\]' "$scratch/report"
