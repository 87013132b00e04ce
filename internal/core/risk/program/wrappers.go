package program

// wrappers run other commands or code.
var wrappers = []Program{
	{
		Names: "sudo doas pkexec run0", Valued: "-u -g -h -p -C -U -r -t -T --user --group", Chdir: "-D --chdir",
		Rules: []Rule{{"-e|--edit", RunsEditor}}, Else: Runs | StartsShell,
	},
	{Names: "su runuser", Valued: "-s -u -g", Code: "-c --command", Rules: []Rule{{"-c|--command", RunsText}, {"-u", Runs}}, Else: Unclear},
	{
		Names: "env", Valued: "-u --unset", Code: "-S --split-string", Chdir: "-C --chdir", Prints: AllVariables,
		Rules: []Rule{{"-S|--split-string", RunsSplit}}, Else: Runs,
	},
	{Names: "command", Prints: ProgramPath, Rules: []Rule{{"!-v|-V", Runs}}, Else: Computes},
	{Names: "nohup setsid builtin busybox toybox unbuffer caffeinate chronic cross-env proxychains torsocks valgrind nocorrect " +
		"noglob fakeroot eatmydata catchsegv dbus-run-session shx bunx pnpx c8 nyc", Else: Runs},
	{Names: "exec", Valued: "-a", Else: Runs},
	{Names: "time gtime", Valued: "-f --format", Output: "-o", Else: Runs},
	{Names: "nice ionice stdbuf xvfb-run", Valued: "-n -c -i -o -e -s", Else: Runs},
	{Names: "strace ltrace", Valued: "-e -p -s", Output: "-o", Else: Runs},
	{Names: "unshare nsenter systemd-run firejail prlimit setpriv", Valued: "-t --target --unit", Else: Runs},
	{Names: "timeout gtimeout", Valued: "-s -k --signal --kill-after", Rules: []Rule{{"*", Runs}}, Else: Inspects},
	{Names: "taskset chrt gosu su-exec", Rules: []Rule{{"*", Runs}}, Else: Inspects},
	{Names: "chroot", Rules: []Rule{{"*", RunsIn | StartsShell}}, Else: Inspects},
	{Names: "flock", Valued: "-w -E --timeout", Code: "-c --command", Rules: []Rule{{"* -c|--command", RunsText}, {"*", Runs}}, Else: Inspects},
	{Names: "script", Code: "-c --command", Rules: []Rule{{"-c|--command", RunsText}, {"*", Runs}}, Else: Inspects},
	{Names: "watch entr", Valued: "-n --interval", Else: RunsText},
	{Names: "hyperfine", Valued: "-w -r -m -M --warmup --runs --min-runs --export-json --export-markdown", Else: RunsTexts},
	{Names: "sshpass", Valued: "-p -f -d", Else: Runs},
	{Names: "dotenv dotenvx env-cmd", Valued: "-e -f -v", Remote: true, Rules: []Rule{{"get|list", Reveals}, {"run", Runs}}, Else: Runs},
	{Names: "direnv", Rules: []Rule{{"exec *", Runs}}, Else: Builds},
	{Names: "tmux", Valued: "-s -t -n -c -L -S -x -y", Rules: []Rule{
		{"new|new-session|new-window|neww|split-window|run-shell|send-keys|send", RunsText},
	}, Else: Builds},
	{Names: "screen", Valued: "-S", Rules: []Rule{{"-X", Unclear}}, Else: Runs},
	{Names: "xargs gxargs", Valued: "-n -I -P -L -d -E -s -a -J --max-args --max-procs --delimiter", Else: RunsEach},
	{Names: "parallel", Valued: "-j -n -N -I --jobs", Language: ShellScript, Else: RunsEach},
	{
		Names: "ssh autossh mosh", Remote: true,
		Valued: "-i -p -l -o -F -J -L -R -D -b -c -E -e -m -O -S -W -w",
		Rules:  []Rule{{"* !-G", RunsOver}}, Else: Inspects,
	},
	{Names: "sh bash zsh dash ksh ash fish csh tcsh", Valued: "-o -O --rcfile --init-file", Language: ShellScript, Else: Shell},
	{Names: "at batch", Rules: []Rule{{"-l", Inspects}}, Else: Administers},

	{Names: "python pypy py ipython", Valued: "-m -W -X", Code: "-c", Language: Python, Else: Interprets},
	{Names: "node nodejs tsx ts-node zx vite-node jiti esno", Valued: "-r --require --import --loader --env-file --run", Code: "-e --eval --print", Language: JavaScript, Else: Interprets},
	{Names: "ruby", Valued: "-r -I", Code: "-e", Language: Ruby, Else: Interprets},
	{Names: "perl", Valued: "-I -M", Code: "-e -E", Language: Perl, Else: Interprets},
	{Names: "php", Valued: "-r -d -S -t", Commands: phpTools, Rules: []Rule{
		{"-r|-a", Unclear}, {"*", Builds}, {"-*", Builds},
	}, Else: Unclear},
	{Names: "lua luajit rscript r julia tclsh expect osascript groovy", Rules: []Rule{{"-e|-c|-E", Unclear}, {"*", Builds}, {"-*", Builds}}, Else: Unclear},
}
