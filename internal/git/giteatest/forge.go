package giteatest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Reconfigure starts the server again, with more lines in its app.ini.
func (s *Server) Reconfigure(ctx context.Context, lines string) error {
	_ = s.process.Process.Kill()
	<-s.ended
	config := filepath.Join(s.dir, "app.ini")
	present, err := os.ReadFile(config)
	if err != nil {
		return err
	}
	if err := os.WriteFile(config, append(present, "\n"+lines...), 0o600); err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	process, ended := exec.CommandContext(ctx, s.process.Path, s.process.Args[1:]...), make(chan struct{})
	process.Dir, process.Env, process.SysProcAttr, process.Stdout, process.Stderr = s.dir, s.process.Env, s.process.SysProcAttr, log, log
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.ended = process, ended
	go func() {
		_ = process.Wait()
		close(ended)
	}()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return s.await(ctx)
}

// FailJob acts as a runner of Gitea Actions. It waits for a job of the repository that
// runs on the label "test", and fails its first step with that log. It runs nothing.
func (s *Server) FailJob(ctx context.Context, repository, log string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	r, err := s.register(ctx, repository)
	if err != nil {
		return err
	}
	var fetched struct{ Task struct{ ID string } }
	for fetched.Task.ID == "" {
		if err := r.call(ctx, "FetchTask", "{}", &fetched); err != nil {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
	task, now := fetched.Task.ID, time.Now().UTC().Format(time.RFC3339)
	rows := fmt.Sprintf(`{"taskId": %q, "rows": [{"time": %q, "content": %q}], "noMore": true}`, task, now, log)
	ending := fmt.Sprintf(`"result": "RESULT_FAILURE", "startedAt": %q, "stoppedAt": %[1]q`, now)
	state := fmt.Sprintf(`{"state": {"id": %q, %s, "steps": [{"id": "0", "logLength": "1", %[2]s}]}}`, task, ending)
	return errors.Join(r.call(ctx, "UpdateLog", rows, &struct{}{}), r.call(ctx, "UpdateTask", state, &struct{}{}))
}

// runner speaks the JSON form of the protocol of Gitea's runners.
type runner struct {
	server      *Server
	UUID, Token string
}

func (s *Server) register(ctx context.Context, repository string) (runner, error) {
	answer, err := s.API(ctx, http.MethodPost, "/repos/"+repository+"/actions/runners/registration-token", "")
	var registration struct{ Token string }
	if err := errors.Join(err, json.Unmarshal(answer, &registration)); err != nil {
		return runner{}, err
	}
	registered := struct{ Runner runner }{runner{server: s}}
	err = registered.Runner.call(ctx, "Register", fmt.Sprintf(`{"name": "test", "token": %q, "labels": ["test"]}`, registration.Token), &registered)
	return registered.Runner, err
}

func (r runner) call(ctx context.Context, method, body string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.server.URL+"/api/actions/runner.v1.RunnerService/"+method, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "X-Runner-Uuid": {r.UUID}, "X-Runner-Token": {r.Token}}
	response, err := r.server.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer bytes.Buffer
	if _, err := answer.ReadFrom(response.Body); err != nil || response.StatusCode != http.StatusOK {
		return errors.Join(err, fmt.Errorf("%s: %s: %.500s", method, response.Status, &answer))
	}
	return json.Unmarshal(answer.Bytes(), into)
}
