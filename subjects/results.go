package subjects

// ResultsBucket holds who owns each result's name, and the definitions and progress of standing joins.
const ResultsBucket = "JOINBUS_RESULTS"

// ResultStreamPrefix begins the name of each stream that keeps a result. These streams are in the clients' account.
const ResultStreamPrefix = "JOINBUS_RESULTS_"

// ResultStream names the stream that keeps a result.
func ResultStream(name string) string { return ResultStreamPrefix + name }

// Results is where a result's frames are published.
func Results(name string) string { return "joinbus.results." + name }

// DeadLetters is where a standing join reports the messages that it leaves out.
func DeadLetters(name string) string { return Results(name) + ".dead" }

// Staged is where a standing join puts frames that must appear together, before the first of them does.
func Staged(name string) string { return "joinbus.staged." + name }

// Standing is where a node takes the requests of other nodes' standing joins.
func Standing(node string) string { return "joinbus.standing." + node }
