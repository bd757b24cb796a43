package proof

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	readyPollInterval = 100 * time.Millisecond
	readyTimeout      = time.Minute
	// A service with no `ready` command may never open a port, so it is not waited for long.
	portTimeout = 15 * time.Second
)

func (r Runner) startServices(suite Suite, check Check, outcome *Outcome) error {
	log, err := r.Record.CreateLog(outcome.Log)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	defer func() {
		go func() { // services write until the sandbox ends
			running.Wait()
			_ = log.Close()
		}()
	}()
	for _, service := range check.Commands {
		fmt.Fprintf(log, "$ %s\n", service.Line)
		ports, err := r.listeningPorts()
		if err != nil {
			return err
		}
		failed := make(chan string, 1)
		running.Go(func() {
			var excerpt text.Excerpt
			command := shellCommand(service.Line, service.Dir, suite.Env, io.MultiWriter(log, &excerpt))
			command.Service = true
			status, _ := r.Sandbox.Exec(command)
			if status > 0 { // one that exits with 0 has put itself in the background
				failed <- fmt.Sprintf("`%s` exited with status %d\n%s", service.Line, status, &excerpt)
			}
		})
		if outcome.Excerpt, err = r.awaitService(suite, service, ports, failed); err != nil || outcome.Excerpt != "" {
			outcome.Status = 1
			return err
		}
	}
	return nil
}

// awaitService returns why the service is not ready, or "" once it is.
func (r Runner) awaitService(suite Suite, service Command, portsBefore int, failed <-chan string) (string, error) {
	for began := time.Now(); time.Since(began) < readyTimeout; {
		select {
		case complaint := <-failed:
			return complaint, nil
		case <-time.After(readyPollInterval):
		}
		if service.Ready != "" {
			status, err := r.Sandbox.Exec(shellCommand(service.Ready, service.Dir, suite.Env, nil))
			if err != nil || status == 0 {
				return "", err
			}
		} else if ports, err := r.listeningPorts(); err != nil || ports > portsBefore || time.Since(began) > portTimeout {
			return "", err
		}
	}
	return fmt.Sprintf("`%s` did not succeed within %s", service.Ready, readyTimeout), nil
}

func (r Runner) listeningPorts() (int, error) {
	const listening = " 0A " // the state column of /proc/net/tcp
	var table bytes.Buffer
	_, err := r.Sandbox.Exec(sandbox.Command{Args: []string{"cat", "/proc/net/tcp", "/proc/net/tcp6"}, Stdout: &table})
	return bytes.Count(table.Bytes(), []byte(listening)), err
}
