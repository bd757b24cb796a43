package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fleet"
	"github.com/caulk-project/caulk/internal/fleet/fleettest"
	"github.com/caulk-project/caulk/internal/image/imagetest"
	"github.com/caulk-project/caulk/internal/text"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// fleetRun is one fleet of some size, with its own state.
type fleetRun struct {
	*imageBench
	servers *fleetServers
	home    string
	env     []string
}

// fleetFigures are of a first cycle, an unchanged one, and the matching of new advisories.
type fleetFigures struct {
	first, unchanged, rematch sample
	pulled, writes            int64
}

func (b *bench) fleet() (err error) {
	ib := &imageBench{bench: b}
	if ib.shared, ib.peerEnv, err = b.shareAdvisories("Debian", "npm"); err != nil {
		return err
	}
	if ib.img, err = imagetest.Debian(context.Background(), true); err != nil {
		return err
	}
	if ib.archive, err = b.save(ib.img, "base"); err != nil {
		return err
	}
	small, err := ib.survey(b.fleetSize)
	if err != nil {
		return err
	}
	large, err := ib.survey(10 * b.fleetSize)
	peer, peerErr := ib.race(1, 3, ib.osvScanner)
	if err = errors.Join(err, peerErr); err != nil {
		return err
	}
	printTimes(fmt.Sprintf("first cycle of %d repositories and images, against that of %d", 10*b.fleetSize, b.fleetSize), large.first, small.first, linear)
	printPeaks("its peak memory", large.first.peakKiB, small.first.peakKiB, linear)
	printTimes("an unchanged cycle, likewise", large.unchanged, small.unchanged, linear)
	printRow("its blobs pulled, and forge writes", fmt.Sprint(large.pulled, " and ", large.writes), fmt.Sprint(small.pulled, " and ", small.writes), "",
		verdict("none", large.pulled+large.writes+small.pulled+small.writes == 0))
	each := large.rematch.elapsed / time.Duration(10*b.fleetSize)
	printTimes("new advisories, for each image, against osv-scanner", sample{elapsed: each}, peer[0], atMost(0.01))
	return ib.costOfJobs(b.fleetSize)
}

func (b *imageBench) newFleet(size int, base v1.Image, database string) (*fleetRun, error) {
	servers, err := b.startFleetServers(size, base)
	if err != nil {
		return nil, err
	}
	env := b.freshHome()
	f := &fleetRun{b, servers, strings.TrimPrefix(env[0], "CAULK_HOME="), append(env, "TOKEN=any", "DATABASE="+database)}
	settings := fmt.Sprintf("forges: {a: {kind: gitea, url: %q, token: {env: TOKEN}}}\nfleet:\n  registries: [{host: %q}]\n  organisations: [%q]\n", servers.URL, servers.host, servers.host+"/acme")
	if database != "" {
		settings += "  database: {env: DATABASE}\n"
	}
	return f, disk.Write(filepath.Join(f.home, "config.yaml"), []byte(settings))
}

// cycle fails unless every image and repository was looked at without trouble. Its sample's output is the log.
func (f *fleetRun) cycle(more ...string) (sample, error) {
	status, log := filepath.Join(f.home, "status.json"), filepath.Join(f.home, "log")
	command := text.ShellCommand(append([]string{f.caulk, "serve", "--once", "--advisories", f.shared, "--format", "json", "--log-format", "json"}, more...))
	s, err := peakOf(f.env, "sh", "-c", "exec "+command+" >"+text.ShellWord(status)+" 2>"+text.ShellWord(log))
	s.stdout, _ = os.ReadFile(log)
	var got fleet.Status
	if err := errors.Join(err, disk.ReadJSON(status, &got)); err != nil {
		return s, fmt.Errorf("%w\n%s", err, s.stdout[max(len(s.stdout)-2000, 0):])
	}
	if size := len(f.servers.names); got.Subjects["image"] != size || got.Subjects["repository"] != size || len(got.Troubled)+len(got.Unmapped)+len(got.Changes) > 0 {
		return s, fmt.Errorf("the cycle did not go as planned: %.2000s", fmt.Sprintf("%+v", got))
	}
	return s, nil
}

func (b *imageBench) survey(size int) (figures fleetFigures, _ error) {
	f, err := b.newFleet(size, b.img, "")
	if err != nil {
		return figures, err
	}
	defer f.servers.Close()
	if figures.first, err = f.cycle(); err != nil {
		return figures, err
	}
	f.servers.pulled.Store(0)
	figures.unchanged, err = f.cycle()
	figures.pulled, figures.writes = f.servers.pulled.Load(), f.servers.writes.Load()
	if err = errors.Join(err, b.addAdvisory("Debian:12", "zlib")); err != nil {
		return figures, err
	}
	updated, err := f.cycle()
	for line := range bytes.Lines(updated.stdout) {
		var entry struct {
			Affected int
			Seconds  float64
		}
		if json.Unmarshal(line, &entry) == nil && entry.Affected == size {
			figures.rematch.elapsed = time.Duration(entry.Seconds * float64(time.Second))
			return figures, err
		}
	}
	return figures, errors.Join(err, errors.New("the new advisory was not found in every image"))
}

// costOfJobs times unchanged cycles on PostgreSQL, whose jobs are little but the controller's own work.
func (b *imageBench) costOfJobs(size int) error {
	ctx := context.Background()
	database, err := fleettest.StartPostgreSQL(ctx)
	if err != nil {
		return err
	}
	defer database.Close()
	f, err := b.newFleet(size, b.img, database.URL)
	if err != nil {
		return err
	}
	defer f.servers.Close()
	if _, err := f.cycle(); err != nil {
		return err
	}
	database.Stop()
	for _, workers := range []int{1, 4} {
		const cycles = 3
		if err := database.Up(ctx); err != nil {
			return err
		}
		elapsed, used, err := f.withWorkers(workers, cycles)
		if err != nil {
			return err
		}
		jobs := time.Duration(cycles * 2 * size)
		inDatabase := database.Stop() / jobs
		printRow("a job with "+text.Count(workers, "worker")+": time, and caulk's and PostgreSQL's processor time",
			fmt.Sprintf("%s, %s and %s", brief(elapsed/jobs), brief(used/jobs), brief(inDatabase)), "", "", "")
		printRow("the repositories, each with an image, whose hourly cycle would fill one core of PostgreSQL", text.Amount(int64(time.Hour/(2*inDatabase))), "", "", "")
	}
	return nil
}

func (f *fleetRun) withWorkers(count, cycles int) (elapsed, used time.Duration, err error) {
	for range count {
		worker := exec.Command(f.caulk, "worker", "--advisories", f.shared)
		if worker.Env = append(os.Environ(), f.env...); worker.Start() != nil {
			return 0, 0, errors.New("a worker did not start")
		}
		defer func() {
			err = errors.Join(err, worker.Process.Signal(syscall.SIGTERM), worker.Wait())
			used += worker.ProcessState.UserTime() + worker.ProcessState.SystemTime()
		}()
	}
	for i := 0; i < cycles && err == nil; i++ {
		var s sample
		s, err = f.cycle("--no-worker")
		elapsed, used = elapsed+s.elapsed, used+s.processor
	}
	return elapsed, used, err
}
