package powershell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A cmdlet lists a command's names and parameters, in lower case. A parameter can be shortened to
// any start that is unique, so every one is listed, even if it makes no difference here.
type cmdlet struct {
	names            word.List // its own, and then its aliases
	positional       word.List // the parameters that take the unnamed arguments, in order
	valued, switches word.List
	// lenient means that it changes nothing, so a parameter that is not listed can be passed over.
	lenient bool
}

const (
	paths          = "path literalpath filter include exclude credential "
	commonValued   = "erroraction ea warningaction wa informationaction infa progressaction errorvariable ev warningvariable wv informationvariable iv outvariable ov pipelinevariable pv outbuffer"
	commonSwitches = "verbose vb debug db whatif wi confirm cf"
)

var cmdlets = [...]cmdlet{
	{"get-childitem gci ls dir", "path filter", paths + "depth attributes", "recurse s force name directory file hidden readonly system followsymlink", true},
	{"get-item gi resolve-path rvpa convert-path cvpa get-itemproperty gp", "path", paths + "name", "force relative", true},
	{"get-content gc cat type import-csv ipcsv format-hex fhx import-clixml", "path", paths + "totalcount first head tail last readcount encoding delimiter", "raw force wait asbytestream", true},
	{"select-string sls", "pattern path", paths + "pattern context encoding inputobject", "simplematch casesensitive quiet list notmatch allmatches raw", true},
	{"set-location cd sl chdir", "path", "path literalpath stackname", "passthru", false},
	{"push-location pushd", "path", "path literalpath stackname", "passthru", false},
	{names: "pop-location popd", lenient: true},
	{names: "get-location gl pwd", lenient: true},
	{"join-path", "path childpath", "path childpath additionalchildpath", "resolve", true},
	{"split-path", "path", "path literalpath", "parent leaf leafbase extension qualifier noqualifier resolve isabsolute", true},

	{"remove-item ri rm rmdir del erase rd", "path", paths + "stream", "recurse force", false},
	{"copy-item cpi cp copy", "path destination", paths + "destination", "recurse force container passthru", false},
	{"move-item mi mv move", "path destination", paths + "destination", "force passthru", false},
	{"rename-item rni ren", "path newname", "path literalpath newname credential", "force passthru", false},
	{"new-item ni", "path", "path name itemtype type value target credential", "force", false},
	{"mkdir md", "path", "path name", "force", false},
	{"set-content sc", "path value", paths + "value encoding stream", "force nonewline passthru asbytestream", false},
	{"add-content ac", "path value", paths + "value encoding stream", "force nonewline passthru asbytestream", false},
	{"clear-content clc", "path", paths + "stream", "force", false},
	{
		"out-file export-csv epcsv export-clixml", "path encoding", "path filepath literalpath encoding width inputobject delimiter depth",
		"append force noclobber nonewline notypeinformation", false,
	},
	{"tee-object tee", "path", "path filepath literalpath variable encoding inputobject", "append", false},
	{"compress-archive", "path destinationpath", "path literalpath destinationpath compressionlevel", "update force passthru", false},
	{"expand-archive", "path destinationpath", "path literalpath destinationpath", "force passthru", false},

	{
		"invoke-webrequest iwr invoke-restmethod irm curl wget", "uri",
		"uri method custommethod body form headers contenttype infile outfile timeoutsec useragent maximumredirection maximumretrycount " +
			"retryintervalsec authentication token credential websession",
		"usebasicparsing skipcertificatecheck skiphttperrorcheck passthru disablekeepalive", false,
	},
	{"invoke-expression iex", "command", "command", "", false},
	{
		"start-process saps start", "path argumentlist",
		"path filepath argumentlist args workingdirectory windowstyle verb redirectstandardoutput redirectstandarderror redirectstandardinput",
		"wait nonewwindow passthru", false,
	},

	{names: "foreach-object foreach %", valued: "begin process end parallel throttlelimit inputobject membername argumentlist", lenient: true},
	{names: "where-object where ? sort-object sort get-unique gu", valued: "inputobject", lenient: true},
	{names: "select-object select", valued: "property expandproperty excludeproperty first last skip skiplast index inputobject", switches: "unique", lenient: true},
	{names: "write-output echo write", valued: "inputobject", lenient: true},
	{names: "write-host write-error write-warning write-verbose write-debug write-information write-progress out-host oh", lenient: true},
	{names: "new-object", positional: "typename", valued: "typename argumentlist property comobject", lenient: true},
	{
		// These compute something from their input, or do nothing that lasts. Their script blocks are judged like any other.
		names: "format-table ft format-list fl format-wide fw out-string group-object group compare-object compare diff convertto-json " +
			"convertfrom-json convertto-csv convertfrom-csv convertfrom-stringdata join-string get-member gm measure-command start-job " +
			"wait-job receive-job stop-job remove-job new-guid new-timespan start-sleep sleep set-strictmode clear-host cls clear",
		lenient: true,
	},
	{names: "out-null measure-object measure test-path get-filehash get-command gcm get-process gps get-date", lenient: true},
}

// sharedNames are aliases that are also programs or builtins where POSIX shells run.
const sharedNames word.List = "ls dir cat type cd pushd popd pwd rm rmdir cp mv mkdir tee curl wget start where sort select echo write " +
	"diff compare group sleep clear foreach % ? sc"

// verbs start the names of cmdlets.
const verbs word.List = "Add Clear Compare Compress Connect Convert ConvertFrom ConvertTo Copy Disable Dismount Enable Expand Export Find " +
	"Format Get Grant Import Initialize Install Invoke Measure Mount Move New Out Publish Read Register Remove Rename Reset Resolve Restart " +
	"Restore Revoke Save Select Send Set Show Start Stop Test Uninstall Unregister Update Wait Write"

// IsCmdlet reports whether a command's name means something only to PowerShell.
func IsCmdlet(name string) bool {
	if verb, noun, _ := strings.Cut(name, "-"); verbs.Has(verb) && noun != "" && !strings.ContainsAny(noun, `./\`) {
		return true
	}
	name = strings.ToLower(name)
	return findCmdlet(name) != nil && !sharedNames.Has(name)
}

func findCmdlet(name string) *cmdlet {
	if i := slices.IndexFunc(cmdlets[:], func(c cmdlet) bool { return c.names.Has(name) }); i >= 0 {
		return &cmdlets[i]
	}
	return nil
}

// An argument is a value, an option, or an option with its value.
type argument struct {
	name  string // without the dash
	value value
	given bool  // it has a value
	block *node // the value is this script block, which has not been judged yet
	// unknown stands for any arguments at all, as when an unknown table is splatted.
	unknown bool
}

func valuesOf(args []argument) []value {
	values := make([]value, len(args))
	for i, arg := range args {
		values[i] = arg.value
	}
	return values
}

// parameters are a command's values, by their full names. The name "" has those that found no parameter.
type parameters map[string]value

// on reports whether a switch may be on, and surely whether it is.
func (p parameters) on(name string) bool     { return len(p[name].items) > 0 && p[name].text() != "false" }
func (p parameters) surely(name string) bool { return p[name].text() == "true" }

// bind gives each argument to a parameter, as PowerShell would. It reports false if some do not fit.
func (c *cmdlet) bind(args []argument) (bound parameters, ok bool) {
	bound, ok = parameters{}, true
	var unnamed []value
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg.name == "" {
			ok, unnamed = ok && !arg.unknown && arg.value.text() != "--", append(unnamed, arg.value)
			continue
		}
		name, valued := c.parameter(strings.ToLower(arg.name))
		switch {
		case arg.given:
		case valued && i+1 < len(args) && args[i+1].name == "" && !args[i+1].unknown:
			i++
			arg.value = args[i].value
		default:
			arg.value = one("true")
		}
		if c.names != "" { // a function's parameters are its own
			name = cmp.Or(mainNames[name], name)
		}
		_, twice := bound[name]
		ok, bound[name] = ok && name != "" && !twice, bound[name].then(arg.value)
	}
	for name := range strings.FieldsSeq(string(c.positional)) {
		if _, named := bound[name]; !named && len(unnamed) > 0 {
			bound[name], unnamed = unnamed[0], unnamed[1:]
		}
	}
	for _, v := range unnamed {
		ok, bound[""] = false, bound[""].then(v)
	}
	return bound, ok
}

// mainNames gives the name under which parameters that mean the same are kept.
var mainNames = map[string]string{
	"literalpath": "path", "filepath": "path", "s": "recurse", "type": "itemtype", "target": "value",
	"args": "argumentlist", "custommethod": "method", "wi": "whatif", "ea": "erroraction",
}

// parameter returns the one parameter that starts as written, or "". A cmdlet's own come before the common ones.
func (c *cmdlet) parameter(written string) (name string, valued bool) {
	groups := [...][2]word.List{{c.valued, c.switches}, {commonValued, commonSwitches}}
	for _, group := range groups {
		if group[0].Has(written) || group[1].Has(written) {
			return written, group[0].Has(written)
		}
	}
	for _, group := range groups {
		var found []string
		for candidate := range strings.FieldsSeq(string(group[0] + " " + group[1])) {
			if strings.HasPrefix(candidate, written) {
				found = append(found, candidate)
			}
		}
		if len(found) == 1 {
			return found[0], group[0].Has(found[0])
		} else if len(found) > 1 {
			break
		}
	}
	return "", false
}
