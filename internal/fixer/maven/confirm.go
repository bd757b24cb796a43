package maven

import (
	"fmt"
	"strings"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/language"
)

// treeGoal is pinned, since the newest release may need a newer Maven.
const treeGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:tree"

// confirm has Maven itself resolve the changed build.
func confirm(bench *language.Bench, dir string, bumps []fixer.Bump) error {
	const listing = "/tmp/dependency-tree"
	if _, err := bench.Run(dir, "rm", "-f", listing); err != nil {
		return err
	}
	if _, err := bench.Run(dir, "mvn", "-B", "-q", treeGoal, "-DoutputFile="+listing, "-DappendOutput=true", "-DoutputType=text"); err != nil {
		return err
	}
	out, err := bench.Run(dir, "cat", listing)
	if err != nil {
		return err
	}
	for word := range strings.FieldsSeq(string(out)) {
		// group:artifact:type[:classifier]:version:scope
		parts := strings.Split(word, ":")
		for _, bump := range bumps {
			if len(parts) >= 5 && parts[0]+":"+parts[1] == bump.Package && parts[len(parts)-2] == bump.From {
				return fixer.Refusal(fmt.Sprintf("Maven still resolves %s %s after the change; `mvn dependency:tree` shows why", bump.Package, bump.From))
			}
		}
	}
	return nil
}
