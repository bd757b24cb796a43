package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/fleet/pull"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

// watch reads a pull request's checks, and acts on them once.
func (t *tending) watch(ctx context.Context) error {
	change := &t.change
	if change.CI.Flaky {
		return t.retry(ctx, change.CI.Failed)
	}
	own, err := t.place.Read.Checks(ctx, t.place.Path, change.Pull.Head)
	if err != nil {
		return err
	}
	judged := digest(change.Pull.Head, own)
	if judged == change.CI.Judged {
		return nil
	}
	base, err := t.place.Read.Checks(ctx, t.place.Path, change.Fix.Base)
	if err != nil {
		return err
	}
	switch v := judgeChecks(own, base, change.CI.Retried, time.Since(change.Pull.Pushed), t.Settings.CI); v.state {
	case store.Watching:
		if change.State != store.Watching && change.Misses == 0 {
			change.CI.Judged = ""
			change.Become(store.Watching, "")
			err = t.save(ctx, change)
		}
		return cmp.Or(err, t.poll(ctx))
	case store.Repairing:
		change.CI.Judged = judged
		return t.dealWith(ctx, v.failed)
	default:
		if change.CI.Judged = judged; change.State == store.NeedsPerson && change.Misses > 0 { // no check makes up for a fix that is out of date
			return t.save(ctx, change)
		}
		return t.conclude(ctx, v.state, v.reason)
	}
}

func (t *tending) dealWith(ctx context.Context, failed []forge.Check) error {
	change, ci := &t.change, &t.change.CI
	if change.Pull.TakenOver {
		return t.conclude(ctx, store.NeedsPerson, namesOf(failed)+" failed on a person's commit")
	}
	if ran := those(failed, func(c forge.Check) bool { return c.State == forge.Failed }); len(ran) > 0 {
		failed = ran // the others were likely cancelled for their sake, and are judged when these pass
	}
	var troubled []forge.Check
	var logs, troubles, stubborn []string
	const mostRetriedChecks = 10 // a name that holds a build's number is new each time
	retries := int(*t.Settings.CI.Retries)
	for _, check := range failed {
		log, err := t.logOf(ctx, t.place, check)
		if err != nil && t.Failures < mostAttempts {
			return err
		}
		logs = append(logs, log)
		if line := infrastructureIn(check, log); line != "" && ci.Retries[check.Name] < retries && len(ci.Retried) < retries*mostRetriedChecks {
			troubled, troubles = append(troubled, check), append(troubles, line)
		} else if line != "" {
			stubborn = append(stubborn, check.Name+": "+line)
		}
	}
	for i, check := range troubled {
		ci.Story = append(ci.Story, fmt.Sprintf("%s was run again after trouble with its machinery: %s", check.Name, troubles[i]))
	}
	switch {
	case len(troubled) > 0:
		return t.retry(ctx, troubled)
	case len(stubborn) == len(failed):
		return cmp.Or(t.remember(ctx, *change, store.Infrastructure, failed[0].Name, stubborn[0]), t.handOver(ctx, "CI keeps failing for a reason that is not in the change.\n"+strings.Join(stubborn, "\n")))
	case ci.Rounds >= int(*t.Settings.CI.Rounds):
		return t.handOver(ctx, diagnosis(failed, logs[0], fmt.Sprintf("it has had %s of repair", text.Count(ci.Rounds, "round"))))
	}
	ci.Rounds, ci.Failed = ci.Rounds+1, failed
	change.Become(store.Repairing, namesOf(failed)+" failed")
	return t.save(ctx, change, placed(repairJob{fixJob{change.ID, change.Attempt}, ci.Rounds}, sandboxesQueue, first))
}

// diagnosis is one line on failed checks, and then the end of the first one's log.
func diagnosis(failed []forge.Check, log, why string) string {
	const lastLines = 25
	lines := strings.Split(strings.TrimSpace(cmp.Or(log, failed[0].Summary)), "\n")
	for i, line := range lines {
		lines[i] = text.Shorten(text.WithoutColour(line), 200)
	}
	return fmt.Sprintf("%s failed, though not on the base branch; %s\n%s", namesOf(failed), text.Line(why), strings.Join(lines[max(len(lines)-lastLines, 0):], "\n"))
}

func (t *tending) retry(ctx context.Context, checks []forge.Check) error {
	change, ci := &t.change, &t.change.CI
	head, checks, err := t.desk().Rerun(ctx, change.Pull.Branch, change.Pull.Head, checks)
	if errors.Is(err, pull.ErrTakenOver) { // the next look sees that
		return t.poll(ctx)
	} else if err != nil {
		return err
	}
	if ci.Retries == nil {
		ci.Retries = map[string]int{}
	}
	for _, check := range checks {
		ci.Retries[check.Name]++
		ci.Retried = append(ci.Retried, check.ID)
	}
	t.watchAnew(head, namesOf(checks)+" is run again")
	change.Pull.Pushed = time.Now().UTC()
	return cmp.Or(t.save(ctx, change), t.poll(ctx))
}

func (t *tending) handOver(ctx context.Context, why string) error {
	t.change.Handover = ""
	return t.conclude(ctx, store.NeedsPerson, secret.Redact(why))
}

// conclude says on the pull request what its checks cannot, and tells the listeners.
func (t *tending) conclude(ctx context.Context, state store.State, reason string) error {
	change := &t.change
	headline, evidence, _ := strings.Cut(reason, "\n")
	if state.In(store.RedOnBase, store.TimedOut, store.NeedsPerson) && !change.Pull.TakenOver {
		comment := text.Markdown(strings.TrimSuffix(headline, ".")) + ".\n\n"
		for _, line := range change.CI.Story {
			comment += "- " + text.Markdown(line) + "\n"
		}
		if evidence != "" {
			comment += "\n" + text.Fenced(evidence)
		}
		if err := t.desk().Say(ctx, change.Pull.Number, fmt.Sprintf("%s at %.12s", state, change.Pull.Head), comment); err != nil {
			return err
		}
	}
	change.Become(state, reason)
	return cmp.Or(t.learnFromCI(ctx), t.save(ctx, change))
}

func (t *tending) learnFromCI(ctx context.Context) error {
	change := t.change
	var failures []error
	if change.State == store.NeedsPerson && change.CI.Rounds > 0 {
		failures = append(failures, t.remember(ctx, change, store.Hard, "CI", change.Reason))
	}
	if change.State == store.Green {
		for name, how := range change.CI.Mended {
			failures = append(failures, t.remember(ctx, change, store.Mended, name, how))
		}
		for name := range change.CI.Retries {
			failures = append(failures, t.remember(ctx, change, store.Infrastructure, name, "it failed, and was run again"))
		}
	}
	return errors.Join(failures...)
}
