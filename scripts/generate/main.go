// Command generate writes what follows from the code: the reference and the
// settings' schemas into docs, manual pages, or a binary's SBOM.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/caulk-project/caulk/internal/cli"
	"github.com/caulk-project/caulk/internal/config"
)

func main() {
	manuals := flag.String("man", "", "write manual pages to this directory instead")
	binary := flag.String("sbom", "", "print this binary's SBOM instead")
	listSurface := flag.Bool("surface", false, "print the commands, flags, settings and routes instead")
	flag.Parse()
	var err error
	switch {
	case *manuals != "":
		err = writeManuals(*manuals)
	case *binary != "":
		err = writeSBOM(os.Stdout, *binary)
	case *listSurface:
		var page []byte
		page, err = os.ReadFile("docs/api.md")
		fmt.Println(strings.Join(surface(page), "\n"))
	default:
		err = writeDocs()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// generated returns the files by their paths in docs.
func generated() (map[string][]byte, error) {
	files := map[string][]byte{"commands.md": reference(cli.Commands())}
	for name, settings := range map[string]reflect.Type{"caulk": reflect.TypeFor[config.Repository](), "config": reflect.TypeFor[config.Operator]()} {
		data, err := json.MarshalIndent(schemaOfFile(name+".yaml", settings), "", " ")
		if err != nil {
			return nil, err
		}
		files["schema/"+name+".json"] = append(data, '\n')
	}
	return files, nil
}

func writeDocs() error {
	files, err := generated()
	for name, data := range files {
		if err := os.WriteFile(filepath.Join("docs", name), data, 0o644); err != nil { //nolint:gosec // they are published
			return err
		}
	}
	return err
}

// writeManuals takes their date from SOURCE_DATE_EPOCH.
func writeManuals(dir string) error {
	root := cli.Commands()
	root.DisableAutoGenTag = true
	root.Long += "\n\nThe guides are in /usr/share/doc/caulk/docs. The commands are:\n"
	for _, cmd := range root.Commands() {
		root.Long += fmt.Sprintf("\n- **%s**: %s", cmd.Name(), cmd.Short)
	}
	spellOut(root)
	return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "caulk", Manual: "caulk manual"}, dir)
}

// spellOut makes up for manual pages, which show a flag's default where help shows what it takes.
func spellOut(cmd *cobra.Command) {
	cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if takes, usage := pflag.UnquoteUsage(flag); takes != "" {
			if flag.Usage = usage; !strings.Contains(usage, "default") && !slices.Contains([]string{"", "0", "[]"}, flag.DefValue) {
				flag.Usage += " (default " + flag.DefValue + ")"
			}
			flag.DefValue = takes
		}
	})
	for _, inner := range cmd.Commands() {
		spellOut(inner)
	}
}
