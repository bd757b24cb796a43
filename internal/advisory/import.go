package advisory

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/caulk-project/caulk/internal/fault"
)

// Import stores the records in a folder, a zip archive or one JSON file. Each
// ecosystem among them replaces what was stored for it.
func (l *Library) Import(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	files, archives, err := recordsAt(path)
	if err != nil {
		return fault.Input("%w; name a folder of OSV records, or an all.zip", err)
	}
	sorter := recordSorter{byEcosystem: map[string][]recordFile{}}
	if err := sorter.add(ctx, files, ""); err != nil {
		return err
	}
	for _, name := range archives {
		archive, err := os.Open(name)
		if err != nil {
			return fault.Input("%w", err)
		}
		defer archive.Close() // its records are read below
		if files, err = recordsInArchive(archive); err != nil {
			return fault.Input("%s: %w; download it again", name, err)
		}
		if err := sorter.add(ctx, files, cmp.Or(exportOf(files), filepath.Base(filepath.Dir(name)))); err != nil {
			return err
		}
	}
	if len(sorter.byEcosystem) == 0 {
		return fault.Input("%s holds no OSV records; name a folder of OSV records, or an all.zip", path)
	}
	for _, ecosystem := range slices.Sorted(maps.Keys(sorter.byEcosystem)) {
		lock, err := l.lock(ctx, ecosystem)
		if err != nil {
			return err
		}
		_, err = l.replace(ctx, ecosystem, "import "+ecosystem+" advisories", func(ctx context.Context, w io.Writer, _ Origin) (Origin, error) {
			return Origin{Source: sourceImport, Location: path}, pack(ctx, w, append(sorter.byEcosystem[ecosystem], sorter.unplaced...))
		})
		if lock.Release(); err != nil {
			return err
		}
	}
	return nil
}

func recordsAt(path string) (files []recordFile, archives []string, err error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, nil, err
	case info.IsDir():
		return recordsInFolder(path)
	case isRecordName(path):
		return []recordFile{looseRecord(path, info)}, nil, nil
	}
	return nil, []string{path}, nil
}

type recordSorter struct {
	byEcosystem map[string][]recordFile
	// unplaced records name no package, but may give an alias its severity.
	unplaced []recordFile
}

// add sorts files by ecosystem. An export's archive holds records that also
// name other ecosystems; those must not pass for the others' whole data.
func (s *recordSorter) add(ctx context.Context, files []recordFile, export string) error {
	found := map[string][]recordFile{}
	for _, f := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		ecosystems, err := ecosystemsOf(f)
		if err != nil {
			return fault.Input("%w; correct or remove it, and import again (nothing was changed)", err)
		}
		if len(ecosystems) == 0 {
			s.unplaced = append(s.unplaced, f)
		}
		for _, ecosystem := range ecosystems {
			found[ecosystem] = append(found[ecosystem], f)
		}
	}
	if own := found[export]; own != nil {
		found = map[string][]recordFile{export: own}
	}
	for ecosystem, files := range found {
		s.byEcosystem[ecosystem] = append(s.byEcosystem[ecosystem], files...)
	}
	return nil
}

// exportOf returns the one ecosystem that all records name, as in OSV's export of it, or "".
func exportOf(files []recordFile) string {
	var common []string
	for _, f := range files {
		named, _ := ecosystemsOf(f) // whoever reads the records says what is wrong with one
		if common == nil {
			common = named
		} else if len(named) > 0 {
			if common = slices.DeleteFunc(common, func(name string) bool { return !slices.Contains(named, name) }); len(common) == 0 {
				break
			}
		}
	}
	if len(common) != 1 {
		return ""
	}
	return common[0]
}

func ecosystemsOf(f recordFile) ([]string, error) {
	data, err := f.read()
	if err != nil {
		return nil, err
	}
	record, err := parseRecord(data)
	if err != nil {
		return nil, fault.Input("%s: %w", f.name, err)
	}
	var ecosystems []string
	for _, affected := range record.Affected {
		if name := EcosystemNamed(affected.Package.Ecosystem); name != "" && !slices.Contains(ecosystems, name) {
			ecosystems = append(ecosystems, name)
		}
	}
	return ecosystems, nil
}
