using System;
using System.IO;
using System.Linq;
using System.Text;

namespace FastAgents
{
    /// <summary>A config file as text that turns back into the same bytes, whatever its encoding.</summary>
    public sealed class ConfigText
    {
        const int MaxBytes = 1 << 20; // the trainer's limit

        // A byte order mark is decoded like any character, so it is written back too.
        static readonly Encoding Utf8 = new UTF8Encoding(false, true);
        static readonly Encoding[] Wide = { new UnicodeEncoding(false, true, true), new UnicodeEncoding(true, true, true) };

        readonly string path;
        readonly Encoding encoding; // null for a legacy code page, whose bytes are carried as one character each

        public string Text { get; }

        ConfigText(string path, byte[] bytes)
        {
            this.path = path;
            encoding = Wide.FirstOrDefault(wide => bytes.Take(2).SequenceEqual(wide.GetPreamble())) ?? Utf8;
            try
            {
                Text = encoding.GetString(bytes);
            }
            catch (DecoderFallbackException)
            {
                encoding = null;
                Text = new string(bytes.Select(b => (char)b).ToArray());
            }
            if (Text.IndexOf('\0') >= 0)
                throw new UserException($"{path} is not text that this window can read. Save it as UTF-8.");
        }

        public static ConfigText Read(string path)
        {
            try
            {
                if (new FileInfo(path).Length > MaxBytes)
                    throw new UserException($"{path} is larger than 1 MiB, the limit for a config. Is it the right file?");
                return new ConfigText(path, File.ReadAllBytes(path));
            }
            catch (Exception error) when (Files.IsFileError(error))
            {
                throw new UserException($"Cannot read the config {path}. Choose a YAML file. ({error.Message})");
            }
        }

        public void Write(string text)
        {
            if (encoding == null && !text.Where(c => c > 127).SequenceEqual(Text.Where(c => c > 127)))
                throw new UserException($"{path} is in a legacy code page, so only ASCII can be written. Save it as UTF-8.");
            try
            {
                if (new FileInfo(path).IsReadOnly)
                    throw new UserException($"{path} is read-only. Check it out or allow writing, then save again.");
                Files.Replace(path, encoding?.GetBytes(text) ?? text.Select(c => (byte)c).ToArray());
            }
            catch (Exception error) when (Files.IsFileError(error))
            {
                throw new UserException(
                    $"Cannot write {path}. Close programs that hold it and check the free space, then save again. ({error.Message})");
            }
        }
    }
}
