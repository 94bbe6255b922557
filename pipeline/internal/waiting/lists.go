package waiting

import "slices"

// waitList is a set of waits in the order of the log. Those that have ended are dropped in bulk, so that ending each of
// many takes constant time.
type waitList struct {
	waits []*wait
	ended int
}

func (l *waitList) add(w *wait) { l.waits = append(l.waits, w) }

func (l *waitList) noteEnded() {
	if l.ended++; 2*l.ended > len(l.waits) {
		*l = waitList{waits: slices.Clone(slices.DeleteFunc(l.waits, (*wait).hasEnded))}
	}
}

// all returns a copy of those that still wait.
func (l *waitList) all() []*wait { return slices.DeleteFunc(slices.Clone(l.waits), (*wait).hasEnded) }

// deadlines is a heap of waits, the earliest limit first.
type deadlines []*wait

func (d *deadlines) Len() int { return len(*d) }

func (d *deadlines) Less(i, j int) bool { return (*d)[i].deadline.Before((*d)[j].deadline) }

func (d *deadlines) Swap(i, j int) {
	all := *d
	all[i], all[j] = all[j], all[i]
	all[i].place, all[j].place = i, j
}

func (d *deadlines) Push(added any) {
	w := added.(*wait)
	w.place, *d = len(*d), append(*d, w)
}

func (d *deadlines) Pop() any {
	last := len(*d) - 1
	w := (*d)[last]
	w.place, *d = -1, slices.Delete(*d, last, last+1)
	return w
}
