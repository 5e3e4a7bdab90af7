using System;

namespace Roller
{
    /// <summary>
    /// A ball starts at rest in the middle of a square floor, and is pushed along x and z towards a target. These are the
    /// rules of `fastagents-learn --demo`, without a physics engine, so a model trained on either plays the other.
    /// </summary>
    public sealed class RollerRules
    {
        public const string BehaviorName = "Roller";
        public const int ObservationSize = 6, ActionSize = 2, MaxSteps = 60;
        public const double HalfFloor = 5, NearestTarget = 2.5, FarthestTarget = 4, Reach = 1; // metres
        public const double StepSeconds = 0.1;

        const double Acceleration = 10; // metres a second squared, at an action of 1
        const double SpeedKept = 0.95; // by friction, each step
        const double StepCost = 0.01;

        (double X, double Z) velocity;

        public (double X, double Z) Position { get; private set; }
        public (double X, double Z) Target { get; private set; }

        public void Begin(double targetAngle, double targetDistance)
        {
            Target = (targetDistance * Math.Cos(targetAngle), targetDistance * Math.Sin(targetAngle));
            Position = velocity = (0, 0);
        }

        /// <summary>The way to the target, the position and the velocity.</summary>
        public float[] Observe() => Array.ConvertAll(
            new[] { Target.X - Position.X, Target.Z - Position.Z, Position.X, Position.Z, velocity.X, velocity.Z },
            value => (float)(value / HalfFloor));

        /// <summary>Reaching the target pays 1 and leaving the floor costs 1; both end the episode.</summary>
        public (float Reward, bool Ended) Step(float pushX, float pushZ)
        {
            velocity = (Pushed(velocity.X, pushX), Pushed(velocity.Z, pushZ));
            Position = (Position.X + StepSeconds * velocity.X, Position.Z + StepSeconds * velocity.Z);
            var (wayX, wayZ) = (Target.X - Position.X, Target.Z - Position.Z);
            var reached = Math.Sqrt(wayX * wayX + wayZ * wayZ) < Reach;
            var fell = Math.Max(Math.Abs(Position.X), Math.Abs(Position.Z)) > HalfFloor;
            return ((float)((reached ? 1 : 0) - (fell ? 1 : 0) - StepCost), reached || fell);
        }

        static double Pushed(double speed, float push) =>
            SpeedKept * speed + Acceleration * StepSeconds * Math.Clamp(push, -1f, 1f);
    }
}
