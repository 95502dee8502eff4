import type { Archive } from "./archive.ts"
import type { ConsumerStore } from "./consumer-store.ts"
import type { Halts } from "./halts.ts"
import type { Leases } from "./leases.ts"
import type { PushStore } from "./push-store.ts"
import type { Retention } from "./retention.ts"
import type { TaskStore } from "./task-store.ts"
import type { Wakeups } from "./wakeups.ts"

/** What an engine needs of a store. Changing the store is changing the one layer that provides this. */
export type Storage = TaskStore | Leases | Wakeups

/** What the built-in stores provide: that, and the ports of the features that a store may leave out. */
export type FullStorage = Storage | Archive | ConsumerStore | Halts | PushStore | Retention
