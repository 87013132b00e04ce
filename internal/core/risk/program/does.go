package program

// Does is what a use of a program comes to.
type Does uint8

// Outcomes that the row settles by itself. A rehearsal of one only reads.
const (
	Unclear Does = iota // cannot be known, and so opaque

	Inspects // reports on something and changes nothing
	Adds     // makes something new that harms nothing
	Builds   // everyday work on this machine: builds, tests, installs
	Tidies   // deletes what is easy to make again
	Proposes // opens a pull request

	Discards    // throws away local work for good
	Administers // changes how this machine runs
	Halts       // stops or restarts something that others use
	Changes     // changes another system
	Publishes
	Sends
	Destroys
	DestroysService
	DestroysAccount
	Pays
	Grants // changes credentials, or who may do what

	ByVerbs       // judged by its words; with no clue, it builds
	ByRemoteVerbs // the same, but with no clue it changes another system
	Operates      // changes a database or service, which is harmless only in dev
	Signals       // ends processes

	settled
)

// Outcomes that depend on the operands.
const (
	Reveals   Does = settled + iota // prints a secret
	Inert                           // touches nothing
	SetsUp                          // prints shell text that only sets up its own variables
	RunsTasks                       // operands name the project's own tasks

	Lists    // looks at the names of files
	Measures // reads files, but shows nothing of what they hold
	Shows    // reads files and prints something of them
	Filters  // the same, after a first operand that is a pattern or program
	Formats  // rewrites files in place
	Creates
	Overwrites
	Permits // changes owners or modes, given as the first operand
	Removes
	Copies
	Moves
	Links

	// Programs with a language of their own, each with a reader.
	Prints
	Computes
	Finds
	EditsStream
	Awk
	Archives
	CopiesBlocks
	Syncs
	Curl
	Wget
	HTTPie
	Connects
	GitPush
	GitReset
	GitRestore
	GitClean
	GitConfig
	ForgeAPI
	SQLClient
	Redis
	Mongo
	Windows
	Fermata
	AgentHost

	wrapping
)

// Outcomes that run the rest of the command line.
const (
	Runs      Does = wrapping + iota
	RunsText       // joins it into shell text first
	RunsEach       // adds its input as arguments
	RunsOver       // on the host that the last matched operand names
	RunsIn         // in the container that it names
	RunsImage      // in a new container
	Shell
	Interprets
)

// Settled reports whether the outcome needs nothing more of the arguments.
func (d Does) Settled() bool { return d < settled }

func (d Does) wraps() bool { return d >= wrapping }
