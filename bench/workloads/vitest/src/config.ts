import semver from 'semver';
import { parse } from 'yaml';
import { z } from 'zod';

const Config = z.object({ term: z.string().default('30d'), clients: z.string().refine((range) => semver.validRange(range) !== null) });
export type Config = z.infer<typeof Config>;

export function load(text: string): Config {
  return Config.parse(parse(text));
}

export function supports(config: Config, version: string): boolean {
  return semver.satisfies(version, config.clients);
}
