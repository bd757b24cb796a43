package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fleet/fleettest"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/secret"
)

// site is `caulk ui --fleet` on a made-up fleet.
type site struct {
	URL, Token string
	// deep is the cursor of a finding near the end of the list.
	deep string
	stop func()
}

// dashboard holds each page of a large fleet against the same page of one a hundredth of its size.
func (b *bench) dashboard() error {
	server, err := fleettest.StartPostgreSQL(context.Background())
	if err != nil {
		return err
	}
	defer server.Close()
	var sites []site
	for i, size := range []int{10 * b.fleetSize, b.fleetSize / 10, 10 * b.fleetSize} {
		s, err := b.startSite(size, map[int]string{2: server.URL}[i])
		if err != nil {
			return err
		}
		defer s.stop()
		sites = append(sites, s)
	}
	for _, page := range [][2]string{
		{"the overview", "/"}, {"findings", "/findings"}, {"findings, a page near the end", "/findings?after=DEEP"}, {"findings, by a rare word", "/findings?q=lib-17."},
		{"findings, by a word that all have", "/findings?q=cve"}, {"findings, by filters that none fits", "/findings?kind=image&fix=none"}, {"where is this CVE?", "/vulnerabilities/CVE-2026-3"},
		{"repositories", "/repositories"}, {"one repository", "/repository?name=example.com/acme/service-3"}, {"changes that wait", "/changes?state=waiting"}, {"all findings as CSV", "/findings.csv"},
	} {
		rounds := map[bool]int{true: 1, false: 9}[strings.HasSuffix(page[1], ".csv")]
		medians, err := race(min(rounds-1, 1), rounds, sites[0].get(page[1]), sites[1].get(page[1]), sites[2].get(page[1]))
		if err != nil {
			return err
		}
		printRatio(fmt.Sprintf("dashboard at %d repositories, against %d: %s", 10*b.fleetSize, b.fleetSize/10, page[0]),
			fmt.Sprintf("%s; %s on PostgreSQL", brief(medians[0].elapsed), brief(medians[2].elapsed)), brief(medians[1].elapsed), float64(medians[0].elapsed)/float64(medians[1].elapsed), goal{})
	}
	return nil
}

func (s site) get(path string) func() (sample, error) {
	return func() (sample, error) {
		request, _ := http.NewRequest(http.MethodGet, s.URL+strings.Replace(path, "DEEP", s.deep, 1), nil)
		request.Header.Set("Authorization", "Bearer "+s.Token)
		began := time.Now()
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return sample{}, err
		}
		defer response.Body.Close()
		if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
			err = errors.New(path + ": " + response.Status)
		}
		return sample{elapsed: time.Since(began)}, err
	}
}

func (b *bench) startSite(size int, database string) (s site, err error) {
	home, err := os.MkdirTemp(b.scratch, "site-")
	if err != nil {
		return s, err
	}
	address := secret.Token{}
	if database != "" {
		address, err = secret.NewToken(database), disk.Write(filepath.Join(home, "config.yaml"), []byte("fleet: {database: {env: DATABASE}}"))
	}
	db, openErr := store.Open(context.Background(), address, filepath.Join(home, "data", "fleet"))
	if err = errors.Join(err, openErr); err != nil {
		return s, err
	}
	defer db.Close()
	if s.deep, err = fillFleet(db, size); err != nil {
		return s, err
	}
	if database != "" { // as its own vacuum does within a minute
		if _, err := execute("", nil, false, "psql", database, "-c", "VACUUM ANALYZE"); err != nil {
			return s, err
		}
	}
	cmd := exec.Command(b.caulk, "ui", "--fleet", "--listen", "127.0.0.1:0", "--format", "json")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CAULK_HOME="+home, "DATABASE="+database), os.Stderr
	out, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return s, err
	}
	s.stop = func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() }
	return s, json.NewDecoder(out).Decode(&s)
}

// fillFleet gives each repository 110 findings out of 20,000, a few of them common, and closes ten of those within the last month.
func fillFleet(db *store.Store, size int) (deep string, _ error) {
	ctx, random := context.Background(), rand.New(rand.NewPCG(1, 1))
	common, states := rand.NewZipf(random, 1.1, 20, 19_999), store.States()
	for i := range size {
		ref, findings, seen := store.Ref{Kind: store.Repository, Name: fmt.Sprint("example.com/acme/service-", i)}, []finding.Finding{}, map[uint64]bool{}
		for len(findings) < 110 {
			if n := common.Uint64(); !seen[n] {
				seen[n], findings = true, append(findings, finding.Finding{
					ID: fmt.Sprint("GHSA-", n), Aliases: []string{fmt.Sprint("CVE-2026-", n)}, Ecosystem: "npm", Package: fmt.Sprintf("lib-%d.js", n%3000), Version: "1.0.0", FixedIn: "1.0.1", Path: "package-lock.json",
					Severity: []finding.Severity{0, 1, 2, 2, 2, 2, 3, 3, 3, 4}[n%10], Summary: "A crafted request makes the parser use memory without bound", Via: []string{"app", "framework", "lib"},
				})
			}
		}
		if err := db.Atomically(ctx, func(tx *store.Store) error {
			return errors.Join(tx.Add(ctx, ref, store.Named), tx.SaveChange(ctx, &store.Change{Repository: ref.Name, State: store.State(states[i%len(states)])}),
				tx.SaveFindings(ctx, ref, findings, time.Now().AddDate(0, 0, -31)), tx.SaveFindings(ctx, ref, findings[10:], time.Now().AddDate(0, 0, -i%30)))
		}); err != nil {
			return "", err
		}
	}
	last, err := db.Findings(ctx, store.Search{Severity: new(finding.Unknown), Limit: 1})
	if err != nil {
		return "", err
	}
	return last[0].Cursor(), nil
}
