package inspector

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	maxNodes = 120
	maxEdges = 1000

	// Sizes in pixels. The template's node has the same.
	nodeWidth, nodeHeight = 164, 46
	columnGap, rowGap     = 36, 12
	margin                = 16
	// fittedWidth has eight columns.
	fittedWidth = 1600
)

// drawing lays tasks out in columns, each to the right of those that it depends on.
type drawing struct {
	Width, Height int
	Nodes         []*node
	Edges         []edge
	// LeftOut counts the tasks with a dependency, or a dependant, that there was no room for.
	LeftOut int
}

// Scrolls reports whether the drawing would be too small to read, if it were fitted to a page.
func (d drawing) Scrolls() bool { return d.Width > fittedWidth }

// node is a task, or a lane that keeps a column free for the edges that pass through it.
type node struct {
	taskState
	X, Y    int
	Focused bool

	column, height int
	left, right    []*node
	lane           *node
}

type edge struct {
	Path string
	// Waits marks a dependency that holds its task back.
	Waits bool
	// Back marks the edge that closes a cycle.
	Back bool
}

// draw leaves out the tasks that have no edge. Focus may name a task to put first.
func draw(tasks map[string]taskState, focus string) (d drawing) {
	chosen, connected := chooseTasks(tasks, focus)
	nodes := map[string]*node{}
	for _, id := range chosen {
		nodes[id] = &node{taskState: tasks[id], Focused: id == focus, column: unplaced, height: nodeHeight}
		d.Nodes = append(d.Nodes, nodes[id])
	}
	d.LeftOut = connected - len(chosen)
	for _, n := range d.Nodes {
		n.findColumn(nodes)
	}
	drawRootsNear(d.Nodes, nodes)
	var routes [][]*node
	all := slices.Clone(d.Nodes)
	for _, n := range d.Nodes {
		for _, id := range n.DependsOn {
			if from := nodes[id]; from != nil && len(routes) < maxEdges {
				routes = append(routes, route(from, n, &all))
			}
		}
	}
	d.place(all)
	for _, stops := range routes {
		from, to := stops[0], stops[len(stops)-1]
		d.Edges = append(d.Edges, edge{pathThrough(stops), slices.Contains(to.WaitsFor, from.ID), to.column <= from.column})
	}
	slices.SortFunc(d.Nodes, func(a, b *node) int { return cmp.Or(a.X-b.X, a.Y-b.Y) }) // the keyboard's order
	return d
}

// chooseTasks spreads out from the focus, then from what waits or runs, and then from the newest. It also counts all that have an edge.
func chooseTasks(tasks map[string]taskState, focus string) (chosen []string, connected int) {
	neighbours := map[string][]string{}
	for _, id := range slices.Sorted(maps.Keys(tasks)) {
		for _, dependency := range tasks[id].DependsOn {
			if _, known := tasks[dependency]; known {
				neighbours[id], neighbours[dependency] = append(neighbours[id], dependency), append(neighbours[dependency], id)
			}
		}
	}
	urgency := func(id string) int {
		switch {
		case id == focus:
			return 2
		case tasks[id].State == event.StateWaiting || tasks[id].State == event.StateRunning:
			return 1
		}
		return 0
	}
	starts := slices.SortedFunc(maps.Keys(neighbours), func(a, b string) int {
		return cmp.Or(urgency(b)-urgency(a), cmp.Compare(tasks[b].Seq, tasks[a].Seq), strings.Compare(a, b))
	})
	taken := map[string]bool{}
	take := func(id string) {
		if !taken[id] && len(chosen) < maxNodes {
			chosen, taken[id] = append(chosen, id), true
		}
	}
	for next := 0; len(starts) > 0; starts = starts[1:] {
		for take(starts[0]); next < len(chosen); next++ {
			for _, id := range neighbours[chosen[next]] {
				take(id)
			}
		}
	}
	return chosen, len(neighbours)
}

// A node's column has these values until it is found. One that is on the way adds nothing to its dependants' columns.
const (
	unplaced = -2
	onTheWay = -1
)

// findColumn goes by the longest way to the node. A cycle is cut where the way meets itself.
func (n *node) findColumn(nodes map[string]*node) {
	if n.column != unplaced {
		return
	}
	n.column = onTheWay
	column := 0
	for _, id := range n.DependsOn {
		if from := nodes[id]; from != nil {
			from.findColumn(nodes)
			column = max(column, from.column+1)
		}
	}
	n.column = column
}

// drawRootsNear moves each task that depends on nothing up to its nearest dependant, which spares a long edge.
func drawRootsNear(all []*node, nodes map[string]*node) {
	nearest := map[*node]int{}
	for _, n := range all {
		for _, id := range n.DependsOn {
			if root := nodes[id]; root != nil && len(root.DependsOn) == 0 {
				nearest[root] = min(cmp.Or(nearest[root], n.column), n.column)
			}
		}
	}
	for root, column := range nearest {
		root.column = column - 1
	}
}

// route returns the stops of an edge. The edges from one task share their lanes, which it adds to all.
func route(from, to *node, all *[]*node) []*node {
	stops := []*node{from}
	for at := from; at.column+1 < to.column; at = at.lane {
		if at.lane == nil {
			at.lane = &node{column: at.column + 1, left: []*node{at}}
			at.right, *all = append(at.right, at.lane), append(*all, at.lane)
		}
		stops = append(stops, at.lane)
	}
	if last := stops[len(stops)-1]; last.column < to.column {
		last.right, to.left = append(last.right, to), append(to.left, last)
	}
	return append(stops, to)
}

// place orders each column by where its nodes' neighbours are, there and back again, so that few edges cross.
func (d *drawing) place(all []*node) {
	var columns [][]*node
	for _, n := range all {
		for len(columns) <= n.column {
			columns = append(columns, nil)
		}
		columns[n.column], n.X = append(columns[n.column], n), margin+n.column*(nodeWidth+columnGap)
		d.Width = max(d.Width, n.X+nodeWidth+margin)
	}
	for _, column := range columns {
		stack(column, func(*node) []*node { return nil })
	}
	for _, column := range slices.Backward(columns) {
		stack(column, func(n *node) []*node { return n.right })
	}
	for _, column := range columns {
		stack(column, func(n *node) []*node { return n.left })
		if len(column) > 0 {
			last := column[len(column)-1]
			d.Height = max(d.Height, last.Y+last.height+margin)
		}
	}
}

// stack sorts a column by the middle of each node's neighbours, and puts a node level with the highest of those if there is room.
func stack(column []*node, neighbours func(*node) []*node) {
	middle, highest := map[*node]int{}, map[*node]int{}
	for _, n := range column {
		if middle[n] = n.middle(); len(neighbours(n)) > 0 {
			middle[n], highest[n] = 0, neighbours(n)[0].middle()
		}
		for _, other := range neighbours(n) {
			middle[n], highest[n] = middle[n]+other.middle()/len(neighbours(n)), min(highest[n], other.middle())
		}
	}
	slices.SortStableFunc(column, func(a, b *node) int { return middle[a] - middle[b] })
	free := margin
	for _, n := range column {
		n.Y = max(free, highest[n]-n.height/2)
		free = n.Y + n.height + rowGap
	}
}

func (n *node) middle() int { return n.Y + n.height/2 }

func pathThrough(stops []*node) string {
	if from, to := stops[0], stops[1]; to.column <= from.column { // a cycle closes below its tasks
		x1, y1, x2, y2 := from.X+2*nodeWidth/3, from.Y+nodeHeight, to.X+nodeWidth/3, to.Y+nodeHeight
		return fmt.Sprintf("M%d %dC%[1]d %[3]d %[4]d %[3]d %[4]d %[5]d", x1, y1, max(y1, y2)+margin, x2, y2)
	}
	var path strings.Builder
	fmt.Fprintf(&path, "M%d %d", stops[0].X+nodeWidth, stops[0].middle())
	for at, to := range stops[1:] {
		from := stops[at]
		fmt.Fprintf(&path, "C%d %d %d %d %d %d", from.X+nodeWidth+columnGap/2, from.middle(), to.X-columnGap/2, to.middle(), to.X, to.middle())
		if at+2 < len(stops) {
			fmt.Fprintf(&path, "h%d", nodeWidth)
		}
	}
	return path.String()
}
