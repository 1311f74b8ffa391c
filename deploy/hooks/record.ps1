<#
.SYNOPSIS
An example hook: records a test over hdc or adb, hashes the file on the device, pulls it and uploads it with curl.

.DESCRIPTION
For Windows PowerShell 5.1 and PowerShell 7. It takes the steps of record.sh, and reads the same variables:
TRACEDOCK_URL, TRACEDOCK_TOKEN, SERIAL and the others in docs/recipes.md. It has never run on a device.

.EXAMPLE
.\record.ps1 hiperf scrolling.txt build=42 'scenario=scroll & zoom' -Wait -Test .\scroll-test.ps1, fast

.EXAMPLE
.\record.ps1 upload run.htrace build=42 metric=launch=412ms
#>
# This file is ASCII, since 5.1 reads one without a byte order mark in the system's code page.
[CmdletBinding(PositionalBinding = $false)]
param(
    [Parameter(Position = 0)] [string] $Action,
    # What `tracedock recipe` has printed; for upload, the trace.
    [Parameter(Position = 1)] [string] $File,
    # A program or script, and its arguments. It fails by an error or an exit status.
    [string[]] $Test,
    [switch] $Wait,
    # NAME=VALUE: the upload's labels and other parameters.
    [Parameter(ValueFromRemainingArguments = $true)] [string[]] $Parameters = @()
)
$ErrorActionPreference = 'Stop'
$Rejected, $WrongUsage, $Unreachable = 1, 2, 3

# What has to be cleaned up or kept at the end.
$Hook = @{ Status = $null; Work = $null; Sampling = $false; PerfettoPid = $null; Recording = $null; RemoteIsWanted = $false; Unsent = $null }

function Say([string] $Message) { [Console]::Error.WriteLine("record.ps1: $Message") }

function Fail([string] $Message, [int] $Status = $Rejected) {
    $Hook.Status = $Status
    throw $Message
}

function Get-Setting([string] $Name, [int] $Default) {
    $value = [Environment]::GetEnvironmentVariable($Name)
    if (-not $value) { return $Default }
    if ($value -notmatch '^[0-9]+$') { Fail "$Name is a whole number" }
    [int] $value
}

function Get-Sha256([string] $Path) { (Get-FileHash -LiteralPath $Path -Algorithm SHA256).Hash.ToLowerInvariant() }

# ---- Programs. Called directly, 5.1 would drop quotes from their arguments, and take their warnings for errors. ----

function Find-Program([string] $Name) {
    # In 5.1, curl alone is an alias of Invoke-WebRequest.
    $found = @(Get-Command $Name -CommandType Application -ErrorAction SilentlyContinue)
    if (-not $found) { Fail "$Name is not on the PATH" }
    $found[0].Path
}

function Start-Program([string] $Name, [string[]] $Words) {
    $info = New-Object Diagnostics.ProcessStartInfo (Find-Program $Name)
    $info.Arguments = ($Words | ForEach-Object { '"' + ($_ -replace '(\\*)"', '$1$1\"' -replace '(\\+)$', '$1$1') + '"' }) -join ' '
    $info.WorkingDirectory = (Get-Location -PSProvider FileSystem).ProviderPath
    $info.UseShellExecute = $false
    $info.RedirectStandardInput = $info.RedirectStandardOutput = $true
    $info.StandardOutputEncoding = [Text.Encoding]::UTF8
    [Diagnostics.Process]::Start($info)
}

function Complete-Program($Process) {
    $Process.StandardInput.Close()
    $Process.StandardOutput.ReadToEnd()
    $Process.WaitForExit()
}

# ---- The upload ----

function Get-Query([string[]] $Pairs) {
    $encoded = foreach ($pair in $Pairs) {
        if ($pair -notmatch '(?s)^([^-=][^=]*)=(.*)$') { Fail "`"$pair`" is not NAME=VALUE" $WrongUsage }
        [Uri]::EscapeDataString($Matches[1]) + '=' + [Uri]::EscapeDataString($Matches[2])
    }
    $encoded -join '&'
}

# What would fail the upload is better known before the test.
function Assert-Upload {
    if (-not $env:TRACEDOCK_URL -or -not $Token) { Fail 'set TRACEDOCK_URL and TRACEDOCK_TOKEN' }
    $null = Find-Program curl
    $null = Get-Query $Parameters
}

# Returns the HTTP status, which is 000 without a whole answer, and the body.
function Send-Request([string] $Path, [string] $Url) {
    $curl = Start-Program curl @(
        '--silent', '--show-error', '--globoff', '--connect-timeout', '20', '--max-time', '7200', '--header', '@-',
        '--header', 'Content-Type: application/octet-stream', '--write-out', '%{http_code}',
        '--request', 'POST', '--upload-file', $Path, $Url)
    # Through a pipe, since others can read a command line. 5.1 may put a byte order mark on the
    # first line, which curl passes over as no header.
    $curl.StandardInput.Write("`nAuthorization: Bearer $Token`n")
    $answer = Complete-Program $curl
    if ($curl.ExitCode -ne 0) { return '000', '' }
    $answer.Substring($answer.Length - 3), $answer.Substring(0, $answer.Length - 3).Trim()
}

# The server takes a repeated request for the same upload, so a lost answer doubles nothing.
function Send-Trace([string] $Path, [string[]] $Pairs) {
    if ($Wait) { $Pairs += 'wait=true' }
    $url = $env:TRACEDOCK_URL.TrimEnd('/') + '/api/v1/uploads?' + (Get-Query $Pairs)
    for ($try = 1; ; $try++) {
        $code, $answer = Send-Request $Path $url
        if ($code -notmatch '^(000|408|429|5..)$') { break }
        $failure = "try $try of $Tries failed with HTTP status $code $answer"
        if ($try -ge $Tries) { Fail $failure $Unreachable }
        Say $failure
        Start-Sleep -Seconds ([Math]::Min([Math]::Pow(2, $try), 60))
    }
    # A proxy's login page comes with 200 too.
    if ($code -notmatch '^20[02]$' -or $answer -notmatch '"upload_id"') {
        Fail "the upload was refused with HTTP status $code $answer"
    }
    $answer
    if ($Pairs -contains 'wait=true' -and $code -eq '202') {
        Fail 'the upload is queued, but had no outcome in time' $Unreachable
    }
}

# ---- The device ----

# How the device is reached, and where its recorder may write.
$Bridge = if ($Action -eq 'perfetto') {
    @{ Program = 'adb'; Select = '-s'; Send = @('push'); Receive = @('pull'); Folder = '/data/misc/perfetto-traces' }
} else {
    @{ Program = 'hdc'; Select = '-t'; Send = 'file', 'send'; Receive = 'file', 'recv'; Folder = '/data/local/tmp' }
}

function Start-Device([string[]] $Words) {
    if ($env:SERIAL) { $Words = @($Bridge.Select, $env:SERIAL) + $Words }
    Start-Program $Bridge.Program $Words
}

function Invoke-Device([string[]] $Words) { Complete-Program (Start-Device $Words) }

# hdc does not pass on a command's exit status, so success is read from what it prints. Returns the match.
function Assert-Answer([string] $Pattern, [string] $Command) {
    $output = Invoke-Device shell, $Command
    if ($output -cnotmatch $Pattern) { Fail "`"$Command`" answered: $output" }
    $Matches[0]
}

function Send-Config([string] $Text) {
    $local = Join-Path $Hook.Work config.txt
    [IO.File]::WriteAllText($local, "$Text`n")
    $null = Invoke-Device ($Bridge.Send + $local + $RemoteConfig)
}

# Copies the recording to $Path, and returns its SHA-256.
function Receive-Trace([string] $Path) {
    $Hook.RemoteIsWanted = $true
    $sha256 = Assert-Answer '[0-9a-f]{64}' "sha256sum $Remote"
    foreach ($try in 1..3) {
        $output = Invoke-Device ($Bridge.Receive + $Remote + $Path)
        if ((Test-Path -LiteralPath $Path) -and (Get-Sha256 $Path) -eq $sha256) {
            $Hook.RemoteIsWanted = $false
            return $sha256
        }
    }
    Fail "sha256_mismatch: three pulls did not bring the device's file $output"
}

# Leaves no recorder running, and no file but a whole recording that was not uploaded.
function Complete-Hook {
    if ($Hook.Unsent) {
        $words = @($PSCommandPath, 'upload') + $Hook.Unsent |
            ForEach-Object { "'" + [Management.Automation.Language.CodeGeneration]::EscapeSingleQuotedStringContent($_) + "'" }
        Say "the trace is kept. To send it again: & $words"
    } else {
        Remove-Item -LiteralPath $Hook.Work -Recurse -Force
    }
    if ($Hook.Sampling) { $null = Invoke-Device shell, 'hiperf record --control stop' }
    $null = Stop-Perfetto
    Wait-Recorder
    if ($Hook.RemoteIsWanted) {
        Say "the trace is kept on the device as $Remote"
        $null = Invoke-Device shell, "rm -f $RemoteConfig"
    } else {
        $null = Invoke-Device shell, "rm -f $Remote $RemoteConfig"
    }
}

# ---- The recipe and the clock ----

function Read-Recipe([string] $Path) {
    $text = [IO.File]::ReadAllText($Path).Replace("`r`n", "`n").Trim()
    $start = @{ hiperf = '^hiperf record '; hiprofiler = '(?m)^plugin_configs \{'; perfetto = '(?m)^data_sources:? *\{' }[$Action]
    if ($text -cnotmatch $start) { Fail "$File must be the output of: tracedock recipe RECIPE --for $Action" }
    if ($text -cmatch '--(data-limit|backtrack)') {
        Fail 'data_limit and backtrack drop a part of the test without a sign; leave them out'
    }
    $text
}

function Get-Now { (Get-Date).ToUniversalTime() }

# No recorder says in time that it has stopped. Their timers start after they are launched,
# so what ends within $Limit seconds of the launch was recorded.
function Assert-EndedWithin([double] $Limit, [string] $Setting) {
    $elapsed = [long] ($Hook.Ended - $Hook.Launched).TotalMilliseconds
    if ($elapsed -ge $Limit * 1000) {
        Fail "the test outlasted $Setting=${Limit}: it ended $elapsed ms after the recorder's launch, so nothing is uploaded"
    }
}

# The recipe can give hiperf, its plugin or hiebpf a time of their own.
function Assert-RecipeDuration {
    foreach ($setting in '[ "]-d +', ' duration: ', 'cmd_line: "[^"]*--duration +') {
        if ($Config -cmatch "$setting([0-9.]+)" -and [double] $Matches[1] -gt 0) {
            Assert-EndedWithin $Matches[1] "the recipe's duration"
        }
    }
}

# ---- The recorders ----

function Invoke-Step([string] $What, [string[]] $Words) {
    $arguments = @($Words | Select-Object -Skip 1)
    $global:LASTEXITCODE = 0
    try {
        & $Words[0] @arguments | ForEach-Object { [Console]::Error.WriteLine("$_") }
    } catch {
        Fail "$What failed, so nothing is uploaded: $_"
    }
    if ($global:LASTEXITCODE -ne 0) { Fail "$What failed, so nothing is uploaded" }
}

function Invoke-Test {
    Invoke-Step 'the test' $Test
    $Hook.Ended = Get-Now
}

function Send-Control([string] $Words) { $null = Assert-Answer 'sampling success' "hiperf record --control $Words" }

function Invoke-Hiperf {
    if ($Config -cmatch ' (-o|--control|--restart)( |$)') { Fail 'leave output, control and restart out of the recipe' }
    $Hook.Launched = Get-Now
    Send-Control "prepare -o $Remote $($Config -replace '^hiperf record ')"
    $Hook.Sampling = $true
    Send-Control start
    Invoke-Test
    for ($round = 1; $round -lt $Rounds; $round++) {
        Send-Control pause
        if ($env:RESET) { Invoke-Step RESET $env:RESET }
        Send-Control resume
        Invoke-Test
    }
    Assert-RecipeDuration
    Assert-EndedWithin 10000 "hiperf's longest duration"
    Send-Control stop
    $Hook.Sampling = $false
}

# Returns what hiprofiler_cmd has printed so far, without waiting for more.
function Read-Log {
    while ($Hook.NextLine.IsCompleted -and $null -ne $Hook.NextLine.Result) {
        $Hook.Log += $Hook.NextLine.Result + "`n"
        $Hook.NextLine = $Hook.Recording.StandardOutput.ReadLineAsync()
    }
    $Hook.Log
}

function Test-LogEnded { $Hook.NextLine.IsCompleted -and $null -eq $Hook.NextLine.Result }

# Whether the file has a record of each plugin that writes while the device is idle. A plugin's
# configuration is there before it starts, under its name and "_config".
function Test-Records([string[]] $Plugins) {
    $probe = @("test -s $Remote") + @($Plugins | ForEach-Object { "grep -q '$_[^_]' $Remote" }) + 'echo recording'
    (Invoke-Device shell, ($probe -join ' && ')) -cmatch '^recording'
}

# Before release 5.0 (API 12), hiprofiler_cmd's output stays in its buffer until it exits.
function Wait-Start([bool] $FlushesItsOutput) {
    $plugins = @([regex]::Matches($Config, '(?m)^  plugin_name: "(.*)"$') | ForEach-Object { $_.Groups[1].Value })
    $steady = @($plugins -match '^(cpu|diskio|ftrace|memory|process)-plugin$')
    while ((Read-Log) -cnotmatch '(?m)^tracing') {
        if (Test-LogEnded) { Fail "hiprofiler_cmd did not start: $(Read-Log)" }
        if (-not $FlushesItsOutput -and (Test-Records $steady)) {
            # The other plugins give no sign, and may start after these.
            if ($plugins.Count -ne $steady.Count) { Start-Sleep -Seconds $Settle }
            return
        }
        Start-Sleep -Milliseconds 100
    }
}

# Proves nothing when true: DONE comes up to 30 s a plugin after the recording's end.
function Test-Running { (Read-Log) -cnotmatch 'DONE' -and -not (Test-LogEnded) }

function Wait-Recorder {
    if (-not $Hook.Recording) { return }
    Say 'waiting for the recording to end'
    while (-not (Test-LogEnded)) {
        $null = $Hook.NextLine.Wait(200)
        $null = Read-Log
    }
    $Hook.Recording = $null
}

function Invoke-Hiprofiler {
    if ($Config -cmatch 'split_file: true') { Fail 'this hook pulls one file; leave split_file out' }
    Send-Config $Config
    $flushes = (Invoke-Device shell, 'param get const.ohos.apiversion') -match '^([0-9]+)\s*$' -and [int] $Matches[1] -ge 12
    $limit = $Seconds
    if ($Seconds -eq 0) {
        # The recorder takes the recipe's time, or 10 s.
        $limit = if ($Config -cmatch 'sample_duration: ([1-9][0-9]*)') { [Math]::Floor($Matches[1] / 1000) } else { 10 }
    }
    $Hook.Launched = Get-Now
    $Hook.Recording = Start-Device shell, "hiprofiler_cmd -c $RemoteConfig -o $Remote -t $Seconds -s -k"
    $Hook.Log, $Hook.NextLine = '', $Hook.Recording.StandardOutput.ReadLineAsync()
    Wait-Start $flushes
    if (-not (Test-Running)) { Fail "the recording ended before the test began: $(Read-Log)" }
    Invoke-Test
    Assert-EndedWithin $limit RECORD_SECONDS
    Assert-RecipeDuration
    if (-not (Test-Running)) { Fail "the recording ended before the test did: $(Read-Log)" }
    Wait-Recorder
    if ($Hook.Log -cnotmatch 'DONE') { Fail "hiprofiler_cmd failed: $($Hook.Log)" }
}

# False if perfetto had ended before. It writes the end of its file after the signal.
function Stop-Perfetto {
    $id, $Hook.PerfettoPid = $Hook.PerfettoPid, $null
    if (-not $id) { return $true }
    if ((Invoke-Device shell, "kill -TERM $id && echo stopping") -cnotmatch '^stopping') {
        Say 'the recording ended before the test did'
        return $false
    }
    foreach ($poll in 1..600) {
        if ((Invoke-Device shell, "test -d /proc/$id || echo ended") -cmatch '^ended') { return $true }
        Start-Sleep -Milliseconds 100
    }
    Say 'perfetto did not stop'
    $false
}

function Invoke-Perfetto {
    if ($Config -cmatch '(?m)^ *(output_path|max_file_size_bytes|trigger_config)') {
        Fail 'leave output_path, max_file_size_bytes and trigger_config out of the recipe'
    }
    # The limit also ends a recording whose host has died.
    if ($Config -cmatch '(?m)^ *duration_ms: ([0-9]+)') {
        $limit, $setting = ($Matches[1] / 1000), "the recipe's duration"
        Send-Config $Config
    } else {
        $limit, $setting = (Get-Setting RECORD_SECONDS 600), 'RECORD_SECONDS'
        Send-Config "$Config`nduration_ms: $($limit * 1000)"
    }
    $Hook.Launched = Get-Now
    # SELinux keeps perfetto from opening the configuration. It prints its pid even if a source
    # then fails to start.
    $output = Invoke-Device shell, "cat $RemoteConfig | perfetto --background-wait --txt -c - -o $Remote 2>&1 && echo started"
    if ($output -match '(?m)^([0-9]+)\r*$') { $Hook.PerfettoPid = $Matches[1] }
    if (-not $Hook.PerfettoPid -or $output -cnotmatch '(?m)^started') { Fail "perfetto did not start: $output" }
    Invoke-Test
    if ($limit -gt 0) { Assert-EndedWithin $limit $setting }
    if (-not (Stop-Perfetto)) { Fail 'nothing is uploaded' }
}

# ---- The command line ----

$Token = "$env:TRACEDOCK_TOKEN".Trim()
try {
    $env:TRACEDOCK_TOKEN = $null # the test has no use for it
    if ($Action -notin 'hiperf', 'hiprofiler', 'perfetto', 'upload' -or -not $File -or ($Action -eq 'upload') -eq [bool] $Test) {
        Fail ("usage: record.ps1 hiperf|hiprofiler|perfetto RECIPE [NAME=VALUE...] [-Wait] -Test PROGRAM[, ARGUMENT...]`n" +
            '                   record.ps1 upload FILE [NAME=VALUE...] [-Wait]') $WrongUsage
    }
    $Rounds, $Seconds = (Get-Setting ROUNDS 1), (Get-Setting RECORD_SECONDS 30)
    $Settle, $Tries = (Get-Setting SETTLE_SECONDS 3), (Get-Setting UPLOAD_TRIES 8)
    Assert-Upload
    $given = Convert-Path -LiteralPath $File
    if ($Action -eq 'upload') {
        if (-not ($Parameters -like 'sha256=*')) { $Parameters += "sha256=$(Get-Sha256 $given)" }
        Send-Trace $given $Parameters
    } else {
        $Config = Read-Recipe $given
        $null = Find-Program $Bridge.Program
        if ($env:SERIAL -and -not ($Parameters -like 'device=*')) { $Parameters += "device=$env:SERIAL" }
        $name = 'tracedock-' + [Guid]::NewGuid().ToString('N').Substring(0, 10)
        $Remote, $RemoteConfig = "$($Bridge.Folder)/$name", "/data/local/tmp/$name.txt"
        $Hook.Work = [IO.Directory]::CreateDirectory((Join-Path ([IO.Path]::GetTempPath()) $name)).FullName
        & "Invoke-$Action"
        $trace = Join-Path $Hook.Work "$Action.trace"
        $Parameters += "sha256=$(Receive-Trace $trace)"
        $Hook.Unsent = @($trace) + $Parameters
        Send-Trace $trace $Parameters
        $Hook.Unsent = $null
    }
    $Hook.Status = 0
} catch {
    Say $_.Exception.Message
    if (-not $Hook.Status) { $Hook.Status = $Rejected }
} finally {
    try {
        if ($Hook.Work) { Complete-Hook }
    } catch {
        Say "could not clean up: $_"
    }
    $env:TRACEDOCK_TOKEN = $Token
    if ($null -eq $Hook.Status) {
        Say 'interrupted before the upload was done'
        $Hook.Status = $Rejected
    }
    exit $Hook.Status
}
