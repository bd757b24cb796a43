package hunt

import (
	"context"
	"slices"
	"sync"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

// placer is how an agent's job comes by its sandbox.
type placer = func(context.Context) (agent.Place, error)

// readingPlace has the files and nothing else, on the host's system: no program of the repository's choosing runs there.
func (j *job) readingPlace(files tree.Tree) placer {
	return func(context.Context) (agent.Place, error) {
		return agent.Place{Spec: sandbox.Spec{Name: j.Name}, Files: files, Edits: files.Edits()}, nil
	}
}

// workrooms are snapshots of the source with its dependencies, one for each
// language, which agents with a shell start from. No proof ever does.
type workrooms struct {
	mu    sync.Mutex
	rooms map[string]agent.Place
}

// workingPlace has the files, ready to be built and tested offline.
func (j *job) workingPlace(language fuzz.Language, files tree.Tree) placer {
	source := j.source
	return func(ctx context.Context) (place agent.Place, err error) {
		j.workrooms.mu.Lock()
		defer j.workrooms.mu.Unlock()
		place, ready := j.workrooms.rooms[language.Name()]
		if !ready {
			if place, err = j.prepareWorkroom(ctx, language, source); err != nil {
				return place, err
			}
			j.workrooms.rooms[language.Name()] = place
		}
		place.Edits, err = place.Files.EditsTo(files)
		place.Files = files
		return place, err
	}
}

func (j *job) prepareWorkroom(ctx context.Context, language fuzz.Language, source tree.Tree) (agent.Place, error) {
	log, err := j.dir.CreateLog("workroom-" + language.Name() + ".log")
	if err != nil {
		return agent.Place{}, err
	}
	defer log.Close()
	b := j.buildOf(recipe{name: "agents", files: source, unchanged: true})
	box, err := b.setUp(ctx, language, true, log)
	if sandbox.IsFailure(err) {
		return agent.Place{}, fault.Input("%w\nthe log is %s; mend caulk.yaml, and hunt again", err, log.Name())
	} else if err != nil {
		return agent.Place{}, err
	}
	defer box.Close()
	spec := box.Spec()
	spec.From, spec.Env = b.snapshot(language.Name()), append(slices.Clip(spec.Env), b.target.Env()...)
	if err := j.Manager.RemoveSnapshot(spec.From); err != nil { // a run that was killed left it
		return agent.Place{}, err
	}
	return agent.Place{Spec: spec, Files: source}, box.SaveAs(spec.From)
}

func (j *job) clearWorkrooms() {
	for _, place := range j.workrooms.rooms {
		_ = j.Manager.RemoveSnapshot(place.Spec.From) // `caulk gc` finds one that is left
	}
}
