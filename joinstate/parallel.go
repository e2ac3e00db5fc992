package joinstate

// Parallel calls work for each task in [0, tasks), on several goroutines if that
// pays for so many rows, and returns the first error. worker tells the
// goroutines apart. The executor supplies it, so that it also handles panics and cancellation.
type Parallel func(tasks, rows int, work func(worker, task int) error) error

// taskRows is how many rows of a table one task builds.
const taskRows = 1 << 14

// overRows splits rows into ranges and works on them in parallel.
func (parallel Parallel) overRows(rows int, work func(from, to int)) error {
	return parallel((rows+taskRows-1)/taskRows, rows, func(_, task int) error {
		work(task*taskRows, min((task+1)*taskRows, rows))
		return nil
	})
}
