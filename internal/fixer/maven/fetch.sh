# Downloads all that `mvn -o test` needs, and runs no test.
#
# Surefire fetches its provider only when it is about to run tests. So it gets a
# JVM that does nothing and, in case the POM names its own, a filter that no test meets.
mkdir -p ~/.m2/idle/bin
printf '#!/bin/sh\n' > ~/.m2/idle/bin/java
chmod +x ~/.m2/idle/bin/java
mvn -B -ntp --fail-never -Djvm="$HOME/.m2/idle/bin/java" '-Dtest=*#caulkRunsNoTest' \
	-DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false test > ~/.m2/fetch.log 2>&1
status=$?
find . -path '*/target/surefire-reports/*' -type f -delete

# Code that does not compile is for the build to report, which would take what was compiled for done.
if grep -A20 'COMPILATION ERROR' ~/.m2/fetch.log; then
	find . \( -path '*/target/classes/*' -o -path '*/target/test-classes/*' \) -name '*.class' -delete
	exit 0
fi
if grep -E '^\[(ERROR|FATAL)\].*([Cc]ould not (resolve|transfer|find artifact|be resolved)|Non-resolvable)' ~/.m2/fetch.log || [ $status != 0 ]; then
	cat ~/.m2/fetch.log
	exit 1
fi
