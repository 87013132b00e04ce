# Reads a JSON list of scripts, and says for each what PowerShell's own parser finds in it. None is run.
param([string]$List)
function Describe($n) {
    switch ($n.GetType().Name) {
        'CommandAst' {
            $words = foreach ($e in $n.CommandElements) {
                if ($e.GetType().Name -eq 'StringConstantExpressionAst') { '=' + $e.Value } else { '~' + $e.Extent.Text }
            }
            'command ' + ($words -join [char]31)
        }
        'InvokeMemberExpressionAst' { 'method ' + $n.Extent.Text }
        'FileRedirectionAst' { 'file ' + $n.Location.Extent.Text }
        'AssignmentStatementAst' { 'assign ' + $n.Left.Extent.Text }
    }
}
$wanted = 'CommandAst', 'InvokeMemberExpressionAst', 'FileRedirectionAst', 'AssignmentStatementAst'
$any = [Func[System.Management.Automation.Language.Ast, bool]]{ $true }
$answers = foreach ($text in [System.Text.Json.JsonSerializer]::Deserialize([IO.File]::ReadAllText($List), [string[]])) {
    $errors = $null
    $tree = [System.Management.Automation.Language.Parser]::ParseInput($text, [ref]$null, [ref]$errors)
    @{ valid = $errors.Count -eq 0; found = @(foreach ($n in $tree.FindAll($any, $true)) { if ($wanted.Contains($n.GetType().Name)) { Describe $n } }) }
}
ConvertTo-Json -Compress -Depth 3 -EscapeHandling EscapeNonAscii @($answers)
