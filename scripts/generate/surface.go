package main

import (
	"reflect"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caulk-project/caulk/internal/cli"
	"github.com/caulk-project/caulk/internal/config"
)

// surface lists the commands, flags and settings, and the routes of the API's page, which a test holds against the server.
func surface(apiPage []byte) []string {
	lines := slices.Concat(flagsOf(cli.Commands()), keysOf("caulk.yaml ", reflect.TypeFor[config.Repository]()), keysOf("config.yaml ", reflect.TypeFor[config.Operator]()))
	for _, route := range regexp.MustCompile("`((?:GET|POST) /[^`]*)`").FindAllSubmatch(apiPage, -1) {
		lines = append(lines, string(route[1]))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func flagsOf(cmd *cobra.Command) []string {
	lines := []string{cmd.CommandPath()}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { lines = append(lines, cmd.CommandPath()+" --"+flag.Name) })
	for _, inner := range cmd.Commands() {
		lines = append(lines, flagsOf(inner)...)
	}
	return lines
}

func keysOf(prefix string, t reflect.Type) (lines []string) {
	if kind := t.Kind(); kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map {
		return keysOf(prefix, t.Elem())
	}
	for key, inner := range config.KeysOf(t) {
		lines = append(append(lines, prefix+key), keysOf(prefix+key+".", inner)...)
	}
	return lines
}
