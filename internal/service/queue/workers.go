package queue

import (
	"maps"
	"os"
	"slices"
	"time"

	"cordon/internal/api"
	"cordon/internal/plain"
)

const (
	// A worker stays in the list for silentFor after it last checked in.
	silentFor  = time.Minute
	maxWorkers = 10_000
)

// Fleet lists the workers, tells the scheduler what they are to run, and takes what they send. Queue.mu guards it.
type Fleet struct {
	q       *Queue
	workers map[string]api.Worker
	// canceled has the IDs that the scheduler is yet to cancel, and news wakes the one who tells it.
	canceled []string
	news     chan struct{}
}

// CheckIn lists a worker. The list is only for show: the scheduler decides who is dead.
func (f *Fleet) CheckIn(state api.WorkerState) (api.Fleet, error) {
	if f.q.config.Scheduler == nil {
		return api.Fleet{}, errNoWorkers
	}
	state.Name, state.Version = plain.Line(state.Name, 200), plain.Line(state.Version, 200)
	f.q.mu.Lock()
	defer f.q.mu.Unlock()
	if _, known := f.workers[state.Name]; known || len(f.workers) < maxWorkers {
		f.workers[state.Name] = api.Worker{WorkerState: state, LastSeen: time.Now().UTC()}
	}
	return api.Fleet{TaskQueue: f.q.config.TaskQueue}, nil
}

// CheckOut takes a worker off the list.
func (f *Fleet) CheckOut(name string) {
	f.q.mu.Lock()
	defer f.q.mu.Unlock()
	delete(f.workers, plain.Line(name, 200))
}

// expire needs mu.
func (f *Fleet) expire() {
	maps.DeleteFunc(f.workers, func(_ string, w api.Worker) bool { return time.Since(w.LastSeen) > silentFor })
}

// Workers lists the machines that run checks, by name.
func (q *Queue) Workers() []api.Worker {
	q.mu.Lock()
	defer q.mu.Unlock()
	running := map[string][]string{}
	for id, j := range q.live {
		if j.status == api.CheckRunning {
			running[j.worker] = append(running[j.worker], id)
		}
	}
	of := func(worker string) []string {
		slices.Sort(running[worker])
		return append([]string{}, running[worker]...)
	}
	if q.config.Scheduler == nil {
		name, _ := os.Hostname()
		return []api.Worker{{WorkerState: api.WorkerState{Name: name, Version: q.config.Version, Slots: q.config.Running}, Running: of(""), LastSeen: time.Now().UTC()}}
	}
	q.Fleet.expire()
	all := []api.Worker{}
	for _, name := range slices.Sorted(maps.Keys(q.Fleet.workers)) {
		w := q.Fleet.workers[name]
		w.Running = of(name)
		all = append(all, w)
	}
	return all
}
