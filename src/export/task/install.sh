#!/bin/bash
# Puts the project in /testbed, as a Git repository of one commit.
set -eu
chmod -R u=rwX,go=rX /opt/task
chmod a+x /opt/task/run-tests
mkdir -p /testbed
cd /testbed
tar -xzf /opt/task/project.tar.gz
git init -q
# Patches apply to the files exactly as they are.
mkdir -p .git/info
echo '* -text -eol -filter -ident' >.git/info/attributes
git add --all --force
git -c user.name=task -c user.email=task@task.invalid commit -q -m 'The project'
