import type { ProtocolVersion } from "../domain/caller.ts"

/** A webhook, and how far it has been told. Primary data: a rebuild never touches it. */
export interface PushRegistration {
  readonly taskId: string
  readonly id: string
  /** The configuration with its credentials, as text that may be encrypted. */
  readonly config: string
  /** The version that registered it, and so the form of its payloads. */
  readonly protocolVersion: ProtocolVersion
  /** The last generation delivered. Delivery is due while this is behind the task's. */
  readonly cursor: number
}
