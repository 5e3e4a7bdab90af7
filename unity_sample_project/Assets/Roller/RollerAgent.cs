using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace Roller
{
    /// <summary>Plays <see cref="RollerRules"/> through ML-Agents, and shows them. The ball and target share a parent.</summary>
    [DefaultExecutionOrder(-200)] // an agent must wake before the replicator, or no trainer is dialled
    public sealed class RollerAgent : Agent
    {
        const float Height = 0.5f;

        public Transform target;

        readonly RollerRules rules = new RollerRules();
        Vector3 before;

        public override void Initialize()
        {
            // One fixed update is one step of the rules. Only someone who is watching needs them in real time.
            if (!Academy.Instance.IsCommunicatorOn) Time.fixedDeltaTime = (float)RollerRules.StepSeconds;
        }

        public override void OnEpisodeBegin()
        {
            rules.Begin(
                Random.Range(0f, 2 * Mathf.PI),
                Random.Range((float)RollerRules.NearestTarget, (float)RollerRules.FarthestTarget));
            before = OnFloor(rules.Position);
            target.localPosition = OnFloor(rules.Target);
        }

        public override void CollectObservations(VectorSensor sensor) => sensor.AddObservation(rules.Observe());

        public override void OnActionReceived(ActionBuffers actions)
        {
            before = OnFloor(rules.Position);
            var (reward, ended) = rules.Step(actions.ContinuousActions[0], actions.ContinuousActions[1]);
            AddReward(reward);
            if (ended) EndEpisode(); // running out of time is left to MaxStep, which reports it as an interruption
        }

        /// <summary>Without a trainer or a model, the arrow keys push the ball.</summary>
        public override void Heuristic(in ActionBuffers actionsOut)
        {
            var push = actionsOut.ContinuousActions;
            push[0] = Input.GetAxis("Horizontal");
            push[1] = Input.GetAxis("Vertical");
        }

        void Update() => transform.localPosition =
            Vector3.Lerp(before, OnFloor(rules.Position), (Time.time - Time.fixedTime) / Time.fixedDeltaTime);

        static Vector3 OnFloor((double X, double Z) place) => new Vector3((float)place.X, Height, (float)place.Z);
    }
}
