// The fields of the REST answers that the dashboard reads. docs/openapi.json has them all.

export interface Key { name: string; scopes: string[] }
export interface List<T> { items: T[]; next?: string; dropped?: number }

export interface Check {
  id: string; status: 'queued' | 'running' | 'done'; target: string; pr?: number; head?: string; advice?: string; verdict?: string
  error?: { code: string; message: string }; attempts: number; worker?: string
  created_at: string; started_at?: string; finished_at?: string
  findings?: { kind: string; level: string; count: number }[]; cannot_rerun?: string
  report?: { artifacts: string[] | null }; plan?: object
}
export interface Artifact { path: string; size: number }
export interface Stage {
  name: string; status: string; command?: string; exit_code?: number; duration_ms?: number; cached?: boolean; limit?: string
  proof?: { state: string }
}
export interface CheckEvent { job?: string; started?: string; output?: string; finished?: Stage; warning?: string; done?: Check }

export interface Sandbox {
  id: string; name?: string; status: string; reason?: string; template: string; engine: string; vcpu: number; memory_mib: number
  egress: { mode: string; allow?: string[]; deny?: string[] }; egress_locked: boolean; labels: Record<string, string> | null
  created_at: string; expires_at: string | null
}
export interface Decision { host: string; port: number; protocol: string; allowed: boolean; reason?: string; unreachable?: boolean; count: number }
export interface Worker { name: string; version: string; slots: number; draining: boolean; running: string[]; last_seen: string }

/** What a page is given. Its signal aborts when the user leaves it. */
export interface Visit { id: string; query: URLSearchParams; signal: AbortSignal; may(scope: string): boolean }
