using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Text.RegularExpressions;

namespace FastAgents
{
    /// <summary>Starts a program with exactly the given arguments. No shell is involved.</summary>
    public static class CommandLine
    {
        public static readonly bool OnWindows = Path.DirectorySeparatorChar == '\\';

        // Mono, which runs the editor, splits the line as a POSIX shell would. .NET follows Windows on every system.
        static readonly bool SplitsLikePosix = !OnWindows && Type.GetType("Mono.Runtime") != null;

        public static Process Start(string executable, IEnumerable<string> arguments, Action<ProcessStartInfo> prepare)
        {
            var line = SplitsLikePosix ? ForPosix(arguments) : ForWindows(arguments);
            var start = new ProcessStartInfo(executable, line) { UseShellExecute = false, CreateNoWindow = true };
            prepare(start);
            try
            {
                return Process.Start(start);
            }
            catch (Win32Exception error)
            {
                throw new UserException(
                    $"Cannot start {executable}. If its Python environment was moved or removed, " +
                    $"install fastagents again. ({error.Message})");
            }
        }

        /// <summary>Backslashes are doubled only before a quote, the closing one included.</summary>
        public static string ForWindows(IEnumerable<string> arguments) =>
            Join(arguments, argument => Regex.Replace(argument, @"(\\+)(?=""|\z)", "$1$1").Replace("\"", "\\\""));

        public static string ForPosix(IEnumerable<string> arguments) =>
            Join(arguments, argument => Regex.Replace(argument, @"[\\""$`]", @"\$0"));

        /// <summary>Typed flags as words. Double quotes group, and backslashes are ordinary characters.</summary>
        public static string[] Split(string typed)
        {
            if (typed.Count(c => c == '"') % 2 == 1) throw new UserException("More flags: a \" is not closed. Close it.");
            return Regex.Matches(typed, @"(?:""[^""]*""|[^\s""])+").Select(word => word.Value.Replace("\"", "")).ToArray();
        }

        static string Join(IEnumerable<string> arguments, Func<string, string> escape) => string.Join(
            " ", arguments.Select(argument => Regex.IsMatch(argument, @"\A[-\w=./:]+\z") ? argument : $"\"{escape(argument)}\""));
    }
}
