using System;
using System.IO;

namespace FastAgents
{
    /// <summary>Reading and writing files that another program uses at the same time.</summary>
    public static class Files
    {
        public static bool IsFileError(Exception error) => error is IOException || error is UnauthorizedAccessException;

        /// <summary>The last bytes of a file as UTF-8, or null. Its writer may replace it meanwhile, on Windows too.</summary>
        public static string TryRead(string path, long lastBytes = long.MaxValue)
        {
            try
            {
                using var file = new FileStream(path, FileMode.Open, FileAccess.Read, FileShare.ReadWrite | FileShare.Delete);
                file.Position = Math.Max(0, file.Length - lastBytes);
                using var reader = new StreamReader(file);
                return reader.ReadToEnd();
            }
            catch (Exception error) when (IsFileError(error))
            {
                return null;
            }
        }

        /// <summary>Leaves either the old content or the new, even on a full disk.</summary>
        public static void Replace(string path, byte[] content)
        {
            var draft = $"{path}.{Guid.NewGuid():N}.tmp"; // Unity does not import *.tmp
            try
            {
                File.WriteAllBytes(draft, content);
                if (!File.Exists(path)) File.Move(draft, path);
                else if (File.GetAttributes(path).HasFlag(FileAttributes.ReparsePoint))
                    File.WriteAllBytes(path, content); // a link must stay a link
                else File.Replace(draft, path, null);
            }
            finally
            {
                if (File.Exists(draft)) File.Delete(draft);
            }
        }

        /// <summary>A path as typed or pasted, made absolute. Windows' "Copy as path" adds the quotes.</summary>
        public static string Resolve(string folder, string typed)
        {
            try
            {
                return Path.GetFullPath(Path.Combine(folder, typed.Trim().Trim('"')));
            }
            catch (Exception error) when (error is ArgumentException || error is NotSupportedException || error is IOException)
            {
                throw new UserException($"'{typed}' is not a valid path. Choose it again with the ... button.");
            }
        }

        /// <summary>A path inside the folder becomes relative to it, so that it survives a move of the project.</summary>
        public static string Shorten(string folder, string path)
        {
            var relative = Path.GetRelativePath(folder, path);
            return Path.IsPathRooted(relative) || relative.StartsWith("..", StringComparison.Ordinal) ? path : relative;
        }
    }
}
