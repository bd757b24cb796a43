package advisory

import (
	"context"
	"encoding/json"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/fault"
)

const maxNameBytes = 4096

// slicedRecord is a record as the index stores it: once for each package, since
// a distribution's record can name hundreds.
type slicedRecord struct {
	id       string
	modified time.Time
	releases []string
	slices   []recordSlice
	// problem says why the file is no record.
	problem error
}

type recordSlice struct {
	keys []string
	data []byte
}

func sliceAll(ctx context.Context, files []recordFile, ecosystem string) ([]slicedRecord, error) {
	records, workers := make([]slicedRecord, len(files)), runtime.GOMAXPROCS(0)
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() error {
			for i := worker; i < len(files) && ctx.Err() == nil; i += workers {
				data, err := files[i].read()
				if err != nil {
					return fault.Input("%w", err)
				}
				records[i] = sliceRecord(data, ecosystem)
			}
			return ctx.Err()
		})
	}
	return records, group.Wait()
}

func sliceRecord(data []byte, ecosystem string) slicedRecord {
	record, err := parseRecord(data)
	if err != nil {
		return slicedRecord{problem: err}
	}
	sliced := slicedRecord{id: record.ID, modified: record.modifiedAt()}
	byPackage := map[string][]Affected{}
	for _, a := range record.Affected {
		if !strings.EqualFold(Family(a.Package.Ecosystem), ecosystem) || len(a.Package.Name) > maxNameBytes {
			continue
		}
		if len(a.Versions) > 0 && IsDistribution(ecosystem) && slices.ContainsFunc(a.Ranges, func(r Range) bool { return r.Type == "ECOSYSTEM" }) {
			a.Versions = nil // they spell the ranges out, and are most of the data
		}
		key := packagePrefix + NormalName(ecosystem, a.Package.Name)
		byPackage[key], sliced.releases = append(byPackage[key], a), append(sliced.releases, releaseOf(a.Package.Ecosystem))
	}
	if record.Withdrawn != "" {
		return sliced
	}
	store := func(affected []Affected, keys ...string) {
		record.Affected, record.Modified = affected, ""
		data, _ := json.Marshal(record) // it holds only text
		sliced.slices = append(sliced.slices, recordSlice{keys, data})
	}
	for _, key := range slices.Sorted(maps.Keys(byPackage)) {
		store(byPackage[key], key)
	}
	if len(byPackage) == 0 {
		store(nil)
	}
	for _, name := range append(record.names(), record.Upstream...) {
		sliced.slices[0].keys = append(sliced.slices[0].keys, namePrefix+strings.ToUpper(name))
	}
	return sliced
}
