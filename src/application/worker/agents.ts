/** The agents that a node runs, each with the earlier versions of itself that it keeps running. */
import type { RecoveryPolicy } from "../../domain/task/commands.ts"
import type { Agent } from "../../ports/agent/agent.ts"
import type { AgentVersion } from "../../ports/store/leases.ts"

export interface HostedAgent<R> {
  readonly current: Agent<R>
  readonly policy: RecoveryPolicy
  /** The agent's code for a turn that began under this `resumeVersion`, if it has that. */
  readonly versionOf: (resumeVersion: string | undefined) => Agent<R> | undefined
}

export const hostAgent = <R>(current: Agent<R>, maxAttempts: number): HostedAgent<R> => {
  const { onCrash = "fail", resumeVersion, earlierVersions = [] } = current
  const earlier = new Map(
    earlierVersions.map(({ resumeVersion, run, onCancel }): [string, Agent<R>] => [
      resumeVersion ?? "",
      { ...current, onCrash: "resume", resumeVersion, run, onCancel }
    ])
  )
  return {
    current,
    policy: {
      onCrash,
      resumeVersion,
      earlierVersions: [...earlier.keys()],
      maxAttempts,
      hasOnCancel: [current, ...earlierVersions].some(({ onCancel }) => onCancel)
    },
    versionOf: (version = "") => (version === (resumeVersion ?? "") ? current : earlier.get(version))
  }
}

export const versionsOf = <R>({ current, policy }: HostedAgent<R>): ReadonlyArray<AgentVersion> =>
  [policy.resumeVersion ?? "", ...policy.earlierVersions].map((resumeVersion) => ({
    agent: current.name,
    resumeVersion
  }))
