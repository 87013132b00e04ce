package program

// Does says what one use of a program comes to. Like [io/fs.FileMode], it packs
// several things that a table joins with |: at most one effect, at most one
// reader, and any number of traits.
//
// The effect is what the command is known to do, whatever its arguments. The
// reader is the part of the analysis that finds more in the arguments. So
// Destroys needs no reader, Removes is a reader that finds the files, and
// Builds|Patches is everyday work that also edits the files named in a patch.
type Does uint32

const (
	effectBits Does = 0xff
	readerBits Does = 0xff00
)

// The effects. A dry run of any of them only reads.
const (
	Inspects Does = iota + 1 // reports on something and changes nothing
	Adds                     // makes something new that harms nothing
	Builds                   // everyday work on this machine: builds, tests, installs
	Tidies                   // deletes what is easy to make again
	Proposes                 // opens a pull request
	Operates                 // changes a database or service, which is harmless only in dev

	// From here on, an effect needs a person even in dev.
	Unclear         // runs something that cannot be known beforehand
	Discards        // throws away local work for good
	Administers     // changes how this machine runs
	Halts           // stops or restarts something that others use
	Changes         // changes another system
	Publishes       // makes something public
	Sends           // sends a message
	Destroys        // deletes data for good
	DestroysService // deletes a whole database, service or disk
	DestroysAccount // deletes everything in an account, project or cluster
	Pays            // moves money
	Grants          // changes credentials, or who may do what
)

// The readers.
const (
	ByVerbs       Does = (iota + 1) << 8 // judges the words; with no clue, it is everyday work
	ByRemoteVerbs                        // the same, but with no clue it changes another system
	RunsProgram                          // builds and runs the project's program that the rule matched
	Signals                              // ends processes
	FormatsDisk                          // makes a file system, on a disk or in an image file
	Patches                              // edits the files that a patch on its input names
	Reveals                              // prints a secret
	Inert                                // touches nothing
	SetsUp                               // prints shell text that only sets up its own variables
	RunsTasks                            // its operands name the project's own tasks
	Initializes                          // "npm create vite" runs the program create-vite
	RunsTool                             // starts the project's development tool of that name, as "go tool goose" does
	Converts                             // writes the file that its last argument names
	Scaffolds                            // replaces what is in a folder with a new project

	// Readers of programs whose operands are files.
	Lists        // looks at the names of files
	Measures     // reads files, but shows nothing of what they hold
	Shows        // reads files and prints something of them
	Filters      // the same, after a first operand that is a pattern or a program
	Formats      // rewrites files in place
	Creates      // makes files or folders, and leaves those that exist alone
	Overwrites   // replaces what files hold
	Permits      // changes owners or modes, given as the first operand
	Removes      // deletes files
	RemovesEmpty // deletes folders, but only empty ones
	Copies
	Moves
	Links
	Packs        // writes the archive that its first operand names
	Unpacks      // extracts the archive that its first operand names
	ListsArchive // only looks into that archive

	// Readers of programs that have a syntax of their own.
	Echo
	Printf
	Computes
	Find
	Fd
	Sed
	Awk
	Tar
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
	Console // a framework's console, whose code has the application's models at hand
	CopiesTree
	Fermata
	AgentHost

	// Readers of wrappers, which run the rest of their command line.
	Runs
	RunsText   // joins it into shell text first
	RunsTexts  // runs each operand as shell text
	RunsSplit  // splits the value of a Code option into the first arguments
	RunsEditor // opens it, as a list of files, in an editor
	RunsEach   // adds its input as arguments
	RunsOver   // on the host that the last matched operand names
	RunsIn     // in the container that the last matched operand names
	RunsImage  // in a new container
	Shell
	StartsPowerShell
	StartsCmd
	Interprets
)

// The traits, which tell a reader how this program differs from others of its kind.
const (
	UsesDatabase  Does = 1 << (iota + 16) // connects to the database that the project's .env names
	RunsTests                             // runs the project's tests, which may use that database too
	Hosted                                // its database or container is always on another machine
	Recursive                             // works on whole folders without being asked to
	DeletesExtra                          // deletes from the destination what the source lacks
	DeletesSource                         // deletes its sources once they are copied
	SetsMode                              // its first operand is a mode, which may set the user id
	MovesPaths                            // version control that moves or deletes its operands on disk
	StartsShell                           // given no command, it runs its input in a shell
	RunsPackages                          // a name that is no task runs the installed program of that name
	OneTask                               // only its first operand names a task; the others are that task's arguments
	SparesTests                           // with RAILS_ENV=test or the like, it touches only the database made for tests
	HasVariants                           // "release" within a task's name is a kind of build, as in assembleRelease
	KeepsOptions                          // only options after "--" reach the task
	Understood                            // if it only Operates, a task that runs it is not judged by its name, such as db:push
)

// Effect returns the effect alone, or 0.
func (d Does) Effect() Does { return d & effectBits }

// Reader returns the reader alone, or 0.
func (d Does) Reader() Does { return d & readerBits }

// Harmful reports whether the effect needs a person even in dev.
func (d Does) Harmful() bool { return d.Effect() >= Unclear }

// Wraps reports whether the program runs the rest of its command line.
func (d Does) Wraps() bool { return d.Reader() >= Runs }

// A Language is the syntax of the code, queries or tasks that a program is given.
type Language string

// The values of [Language].
const (
	ShellScript Language = "shell"
	PowerShell  Language = "powershell"
	Batch       Language = "batch"
	Python      Language = "python"
	JavaScript  Language = "javascript"
	Ruby        Language = "ruby"
	Perl        Language = "perl"
	PHP         Language = "php"
	JQ          Language = "jq"
	Git         Language = "git" // settings given with -c, and paths that follow a revision

	PostgreSQL Language = "postgresql"
	MySQL      Language = "mysql"
	SQLite     Language = "sqlite"

	PackageJSON  Language = "package.json"
	ComposerJSON Language = "composer.json"
	Makefile     Language = "makefile"
	Justfile     Language = "justfile"
	Taskfile     Language = "taskfile"
)

// A Role is what an operand is to its program.
type Role string

// The values of [Role].
const (
	File     Role = "file"     // what the reader works on; the default
	Text     Role = "text"     // a pattern, a name or anything else that is no path
	Output   Role = "output"   // a file that is replaced
	Code     Role = "code"     // code or a query, in the row's language
	Target   Role = "target"   // a name that may say which environment is meant
	Database Role = "database" // a database that is a file
)

// A Printout is what a program prints, for the programs whose output scripts
// build paths and commands from. The zero value is text that cannot be known.
type Printout uint8

// The values of [Printout].
const (
	Verdict       Printout = iota + 1 // nothing: it only compares its arguments
	Number                            // a count, date or id, which is never a path
	WorkingFolder                     // pwd
	TempName                          // mktemp
	BaseName                          // basename
	DirName                           // dirname
	RealPath                          // realpath
	ProgramPath                       // which
	ProcessIDs                        // pgrep
	Variables                         // the variables that it is asked for, or all of them
	AllVariables                      // every variable, but only if it has no arguments
	GoSetting                         // go env
	GitNames                          // paths and revisions
	Template                          // its input with variables filled in
	FileNames                         // ls
	Input                             // its input, unchanged
	Content                           // its files, unchanged
	Reordered                         // the lines of its files, in another order
	Excerpt                           // some of the lines of its files
	Rewritten                         // its files, unpacked or edited
	Fields                            // some columns of its files
)
