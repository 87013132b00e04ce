package program

// windows are the shells and programs of Windows, and the cmdlets that need no reader of their own.
var windows = []Program{
	{Names: "powershell pwsh", Language: PowerShell, Else: StartsPowerShell},
	{Names: "cmd", Language: Batch, Else: StartsCmd},
	{Names: "wsl", Rules: []Rule{{"-l|--list|--status|--version", Inspects}}, Else: Unclear},
	// These are builtins of cmd or aliases of PowerShell. Here, their arguments fitted neither.
	{Names: "del erase rd ri iex iwr irm", Else: Unclear},

	{Names: "robocopy xcopy", Else: CopiesTree},
	{Names: "findstr", Else: Filters},
	{Names: "where tasklist systeminfo ver chcp getmac", Else: Inspects},
	{Names: "ipconfig", Rules: []Rule{{"/release*|/renew*", Administers}}, Else: Inspects},
	{Names: "taskkill stop-process spps", OneDash: true, Else: Signals},
	{Names: "invoke-pester invoke-scriptanalyzer invoke-build import-module install-module unblock-file", OneDash: true, Else: Builds},
	{Names: "reg", Rules: []Rule{{"query|QUERY", Inspects}}, Else: Administers},
	{Names: "setx schtasks netsh bcdedit takeown icacls vssadmin wmic", Else: Administers},
	{Names: "format diskpart", Else: Unclear},
	{Names: "format-volume clear-disk initialize-disk", OneDash: true, Else: DestroysService},
}
