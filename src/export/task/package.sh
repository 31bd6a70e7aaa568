# Read by run-tests and verify.sh, which set $plan. It makes a package in a scratch folder. The caller puts the
# project's files in $project, and then calls run_package.
set -eu
umask 022
export LC_ALL=C
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 711 "$scratch"
package=$scratch/package
project=$package/versions/buggy/project
generated=$package/versions/buggy/generated
results=$scratch/results
mkdir -p "$project" "$generated" "$results"
cp -R /opt/task/run.sh /opt/task/runner "$package"
[ ! -d /opt/task/jars ] || cp -R /opt/task/jars "$package"
cp -R "$plan/runner" "$package"
tar -xzf /opt/task/generated.tar.gz -C "$generated"
(cd /testbed && find . \( -path ./.git -o -name $'*\n*' \) -prune -o -type f -printf '%P\n') >"$scratch/present"

# Adds the sources and resources that are new in /testbed.
add_new_files() {
  local file kind dir to
  while IFS= read -r file; do
    while IFS=$'\t' read -r kind dir to; do
      [[ ./$file == "$dir"* ]] || continue
      case $kind:${file##*/} in
        source:*.java)
          install -D -m 644 "/testbed/$file" "$project/$file"
          printf '%s\n' --source "$file" >>"$package/$to"
          ;;
        source:* | resource:*.java) continue ;;
        *.class | *:junit-platform.properties | *:org.junit.* | *:org.testng.*) ;;
        resource:*)
          install -D -m 644 "/testbed/$file" "$project/$file"
          install -D -m 644 "/testbed/$file" "$project/$to/${file#"${dir#./}"}"
          ;;
      esac
      break
    done <"$plan/places"
  done < <(grep -aFxv -f "$plan/files" "$scratch/present")
}

# Takes the sources that are gone out of the requests to javac.
drop_deleted_sources() {
  local request option value
  for request in "$package"/runner/*.javac; do
    while IFS= read -r option && IFS= read -r value; do
      if [[ $option != --source || $value == ../* || -e $project/$value || -e $generated/$value ]]; then
        printf '%s\n' "$option" "$value"
      fi
    done <"$request" >"$scratch/request"
    cp "$scratch/request" "$request"
  done
}

# run_package QUEUE: builds the project and runs the tests. Their outcomes go to $results/triggers and $results/suite.
run_package() {
  add_new_files
  drop_deleted_sources
  touch "$results/triggers" "$results/suite"
  plan=$plan results=$results suite=$1 sh "$package/run.sh" buggy
}
