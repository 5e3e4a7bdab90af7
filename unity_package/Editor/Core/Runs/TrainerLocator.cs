using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;

namespace FastAgents
{
    /// <summary>Finds fastagents-learn. An editor that the Hub started has no Python environment activated.</summary>
    public static class TrainerLocator
    {
        static readonly string Suffix = CommandLine.OnWindows ? ".exe" : "";
        static readonly string Scripts = CommandLine.OnWindows ? "Scripts" : "bin";

        public static readonly string FileName = "fastagents-learn" + Suffix;

        /// <param name="chosen">The executable, its folder or its Python environment. Empty to search.</param>
        public static string Find(string chosen, string project, Func<string, string> variable)
        {
            if (chosen.Trim() == "")
                return FirstIn(UsualFolders(project, variable)) ?? throw new UserException(
                    $"{FileName} was not found in a .venv in or beside this project, nor on the PATH. Install fastagents " +
                    $"(its README says how), then set Trainer to {Path.Combine(".venv", Scripts, FileName)} of that installation.");
            var path = Files.Resolve(project, chosen);
            if (File.Exists(path) && Path.GetFileName(path).Equals(FileName, StringComparison.OrdinalIgnoreCase)) return path;
            return FirstIn(new[] { path, Path.Combine(path, Scripts), Path.Combine(path, ".venv", Scripts) })
                ?? throw new UserException(
                    $"There is no {FileName} at {path}. Choose that file in the {Scripts} folder of the Python environment " +
                    "where fastagents is installed, or empty the Trainer field to search for it.");
        }

        /// <summary>The `fastagents` command, which is installed beside the trainer.</summary>
        public static string Tools(string trainer) => Path.Combine(Path.GetDirectoryName(trainer), "fastagents" + Suffix);

        static IEnumerable<string> UsualFolders(string project, Func<string, string> variable)
        {
            foreach (var folder in new[] { project, Path.GetDirectoryName(project) ?? project })
                foreach (var name in new[] { ".venv", "venv" })
                    yield return Path.Combine(folder, name, Scripts);
            foreach (var name in new[] { "VIRTUAL_ENV", "CONDA_PREFIX" })
                if (!string.IsNullOrEmpty(variable(name)))
                    yield return variable(name) + Path.DirectorySeparatorChar + Scripts;
            foreach (var folder in (variable("PATH") ?? "").Split(Path.PathSeparator)) yield return folder.Trim('"');
        }

        static string FirstIn(IEnumerable<string> folders) => folders
            .Where(folder => folder.IndexOfAny(Path.GetInvalidPathChars()) < 0 && Path.IsPathRooted(folder))
            .Select(folder => Path.Combine(folder, FileName))
            .FirstOrDefault(File.Exists);
    }
}
