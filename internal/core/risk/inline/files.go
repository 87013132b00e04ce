package inline

import "strings"

// files reads the functions that act on files.
func (r *reader) files(function string, args value) bool {
	if r.language == Perl {
		if function == "open" {
			r.perlOpen(args)
			return true
		}
		function = "perl " + function
	}
	first, second := args.arg(0, "path", "file", "src", "name"), args.arg(1, "dst")
	each := func(kind Kind) {
		for _, path := range args.positional() {
			r.act(kind, path)
		}
	}
	switch function {
	case "open", "io.open", "codecs.open", "gzip.open", "tarfile.open", "zipfile.ZipFile", "fs.open", "File.open", "File.new":
		if path := first.all()[0]; r.language == Ruby && strings.HasPrefix(path, "|") {
			r.act(Run, str(path[1:]))
		} else {
			r.open(first, args, 1)
		}
	case "os.open", "os.truncate", "fs.writeFile", "fs.appendFile", "fs.createWriteStream", "fs.truncate", "fs.outputFile",
		"fs.writeJson", "File.write", "File.binwrite", "File.truncate", "IO.write", "FileUtils.touch", "Bun.write",
		"Deno.writeTextFile", "perl truncate", "perl write_file":
		switch {
		case function == "os.open" && second.ref == "os.O_RDONLY":
			r.act(ReadFile, first)
		case oneOf(function, "fs.appendFile", "FileUtils.touch", "os.open"):
			r.change(first)
		default:
			r.act(WriteFile, first)
		}
	case "fs.readFile", "fs.createReadStream", "fs.readJson", "File.read", "File.binread", "File.readlines", "File.foreach",
		"IO.read", "IO.readlines", "YAML.load_file", "Bun.file", "Deno.readTextFile", "dotenv.dotenv_values", "perl read_file":
		r.act(ReadFile, first)
	case "os.remove", "os.unlink", "os.rmdir", "os.removedirs", "fs.unlink":
		r.act(Delete, first)
	case "File.delete", "File.unlink", "Dir.rmdir", "Dir.delete", "FileUtils.rm", "FileUtils.rm_f", "FileUtils.remove_file",
		"perl unlink", "perl rmdir":
		each(Delete)
	case "fs.rm", "fs.rmdir", "Deno.remove":
		if _, recursive := args.option("recursive"); recursive || len(args.items) > 1 && len(second.items) == 0 {
			r.act(DeleteTree, first)
		} else {
			r.act(Delete, first)
		}
	case "shutil.rmtree", "fs.remove", "fs.emptyDir", "rimraf", "rimraf.sync", "rimraf.rimraf":
		r.act(DeleteTree, first)
	case "FileUtils.rm_rf", "FileUtils.rm_r", "FileUtils.rmtree", "FileUtils.remove_dir", "FileUtils.remove_entry",
		"FileUtils.remove_entry_secure", "perl rmtree", "perl remove_tree":
		each(DeleteTree)
	case "shutil.copy", "shutil.copy2", "shutil.copyfile", "shutil.copytree", "fs.copyFile", "fs.cp", "fs.copy",
		"FileUtils.cp", "FileUtils.cp_r", "FileUtils.copy", "perl copy":
		r.act(ReadFile, first)
		r.act(WriteFile, second)
	case "os.rename", "os.replace", "shutil.move", "fs.rename", "fs.move", "File.rename", "FileUtils.mv", "perl rename", "perl move":
		r.act(Run, r.commandLine("mv", first, second))
	case "os.symlink", "os.link", "fs.symlink", "File.symlink", "FileUtils.ln_s", "FileUtils.ln_sf", "perl symlink":
		r.act(Run, r.commandLine("ln -s", first, second))
	case "os.mkdir", "os.makedirs", "fs.mkdir", "Dir.mkdir", "FileUtils.mkdir_p", "perl mkdir", "perl make_path":
		r.act(Run, r.commandLine("mkdir -p", first))
	case "os.chmod", "os.chown", "shutil.chown", "fs.chmod", "fs.chown":
		r.change(first)
	case "File.chmod", "FileUtils.chmod", "FileUtils.chmod_R", "perl chmod":
		r.change(second)
	case "os.chdir", "process.chdir", "Dir.chdir", "FileUtils.cd", "perl chdir":
		if len(r.cwd.texts) == 0 {
			r.cwd = str(".")
		}
		r.cwd = r.combine(r.cwd, first, within)
	default:
		return false
	}
	return true
}

// open reads a call whose argument at that position, if any, is a mode.
func (r *reader) open(path, args value, position int) {
	mode := args.arg(position, "mode")
	if _, named := args.named("mode"); !named && (len(args.items) <= position || args.items[position].key != "") {
		mode = str("r")
	}
	for _, m := range mode.all() {
		m, _, _ = strings.Cut(m, ":") // an encoding or a compression follows
		if strings.ContainsAny(m, "r+"+unknown) {
			r.act(ReadFile, path)
		}
		if strings.Contains(m, "w") {
			r.act(WriteFile, path)
		} else if strings.ContainsAny(m, "ax+"+unknown) {
			r.change(path)
		}
	}
}

// perlOpen reads open(HANDLE, MODE, PATH), and the form with both in one string.
func (r *reader) perlOpen(args value) {
	for _, spec := range args.arg(1).all() {
		target := str(strings.Trim(spec, "<>+| "))
		if len(args.items) > 2 {
			target = args.arg(2)
		}
		switch spec = strings.TrimSpace(spec); {
		case strings.HasPrefix(spec, "|") || strings.HasSuffix(spec, "|"):
			if len(args.items) > 3 {
				target = r.commandLine("", value{items: args.items[2:]}.positional()...)
			}
			r.act(Run, target)
		case strings.HasPrefix(spec, ">>") || strings.HasPrefix(spec, "+<"):
			r.change(target)
		case strings.HasPrefix(spec, ">") || strings.HasPrefix(spec, "+"):
			r.act(WriteFile, target)
		default:
			r.act(ReadFile, target)
		}
	}
}

// pathMethod reads the methods of path objects. Those whose names only paths
// have count on any object.
func (r *reader) pathMethod(c call) bool {
	if r.language == JavaScript {
		return false
	}
	path, method := c.receiver, c.method
	if path.ref == "pathlib.Path" { // Path.unlink(p)
		path = c.args.arg(0)
	} else if path.isPath {
		method = "path " + method
	}
	switch strings.TrimPrefix(method, "path ") {
	case "read_text", "read_bytes":
		r.act(ReadFile, path)
	case "write_text", "write_bytes":
		r.act(WriteFile, path)
	case "unlink", "rmdir":
		r.act(Delete, path)
	case "rmtree":
		if len(c.args.items) > 0 {
			path = c.args.arg(0)
		}
		r.act(DeleteTree, path)
	case "to_csv", "savefig", "to_parquet", "to_excel":
		if len(c.args.arg(0).texts) > 0 {
			r.act(WriteFile, c.args.arg(0))
		}
	default:
		return r.knownPathMethod(method, path, c.args)
	}
	return true
}

func (r *reader) knownPathMethod(method string, path, args value) bool {
	switch method {
	case "path open":
		r.open(path, args, 0)
	case "path read":
		r.act(ReadFile, path)
	case "path write":
		r.act(WriteFile, path)
	case "path touch", "path chmod":
		r.change(path)
	case "path delete":
		r.act(Delete, path)
	case "path mkdir":
		r.act(Run, r.commandLine("mkdir -p", path))
	case "path rename", "path replace":
		if len(args.items) == 1 { // with two, it is a string's
			r.act(Run, r.commandLine("mv", path, args.arg(0)))
		}
	default:
		return false
	}
	return true
}
