package main

import (
	"debug/buildinfo"
	"io"
	"path"
	"runtime/debug"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/package-url/packageurl-go"
)

func component(kind cdx.ComponentType, m debug.Module) cdx.Component {
	namespace, name := path.Split(m.Path)
	purl := packageurl.NewPackageURL(packageurl.TypeGolang, strings.TrimSuffix(namespace, "/"), name, m.Version, nil, "").ToString()
	return cdx.Component{BOMRef: purl, Type: kind, Name: m.Path, Version: m.Version, PackageURL: purl}
}

// writeSBOM lists what is linked into a binary. It has no date or serial number, so one binary always gives one SBOM.
func writeSBOM(out io.Writer, binary string) error {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return err
	}
	own := component(cdx.ComponentTypeApplication, info.Main)
	parts := []cdx.Component{component(cdx.ComponentTypeLibrary, debug.Module{Path: "stdlib", Version: strings.TrimPrefix(info.GoVersion, "go")})}
	for _, m := range info.Deps {
		parts = append(parts, component(cdx.ComponentTypeLibrary, *m))
	}
	bom := cdx.NewBOM()
	bom.Metadata, bom.Components = &cdx.Metadata{Component: &own}, &parts
	return cdx.NewBOMEncoder(out, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bom, cdx.SpecVersion1_6)
}
