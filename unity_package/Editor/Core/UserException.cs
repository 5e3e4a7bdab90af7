using System;

namespace FastAgents
{
    /// <summary>Something that the user can put right. The message names the cause and the fix.</summary>
    public sealed class UserException : Exception
    {
        public UserException(string message) : base(message) { }
    }
}
