#include "tuner/winners.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include "emit/tuned.h"

namespace lull::autotune {
namespace {

/// Keeps other tuners out of a folder, from reading a file in it until writing it back.
class Lock {
 public:
  explicit Lock(const emit::Path& directory)
      : descriptor_(open(directory.c_str(), O_RDONLY | O_CLOEXEC)) {
    flock(descriptor_, LOCK_EX);
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { close(descriptor_); }

 private:
  int descriptor_;
};

std::string schedule_of(const Trial& trial) {
  return generators::find_kernel(trial.kernel).schedule_name();
}

emit::Path winners_file(const emit::Path& directory, const std::string& machine) {
  return directory / (harness::file_name_for(machine) + ".json");  // a log may hold any text
}

}  // namespace

void check_winners_file(const emit::Path& directory, const std::string& machine) {
  if (const emit::Path file = winners_file(directory, machine); exists(file))
    emit::TunedFile::read(file);
}

const Trial* winner_among(const std::vector<const Trial*>& trials) {
  std::map<Knobs, const Trial*> standing;
  for (const Trial* trial : trials) {
    if (trial->stage == Trial::kRace) standing.erase(trial->schedule);
    if (trial->chosen) standing[trial->schedule] = trial;
  }
  const auto best = std::ranges::min_element(
      standing, {}, [](const auto& entry) { return entry.second->ratios().cost(); });
  return best == standing.end() ? nullptr : best->second;
}

void save_winner(const emit::Path& directory, const Trial& winner, bool replaces) {
  create_directories(directory);
  const Lock lock(directory);
  const emit::Path file = winners_file(directory, winner.machine);
  emit::TunedFile tuned = exists(file) ? emit::TunedFile::read(file) : emit::TunedFile{file.stem()};
  if (!replaces && tuned.targets[winner.target].contains(schedule_of(winner))) return;
  tuned.targets[winner.target][schedule_of(winner)] = winner.schedule;
  tuned.code[winner.target][schedule_of(winner)] = {winner.kernel, winner.code};
  tuned.write(file);
}

void save_winners_of(const std::vector<emit::Path>& logs, const emit::Path& directory) {
  const std::vector<Trial> trials = read_logs(logs);
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<const Trial*>> races;
  for (const Trial& trial : trials) {
    if (trial.stage == Trial::kSearch) continue;
    auto& kept = races[{trial.machine, trial.target, schedule_of(trial)}];
    if (!kept.empty() &&
        (kept[0]->fingerprint != trial.fingerprint || kept[0]->threads != trial.threads))
      kept.clear();
    kept.push_back(&trial);
  }
  int saved = 0;
  for (const auto& [key, raced] : races) {
    const Trial* winner = winner_among(raced);
    if (winner == nullptr) continue;
    save_winner(directory, *winner);
    fmt::print("{}: {}\n", schedule_of(*winner), describe_gain(*winner));
    ++saved;
  }
  if (saved == 0)
    throw std::runtime_error("the logs hold no finished race, so they have no winner");
  fmt::print("{} winners are saved in {}; {} trials were rejected\n", saved, directory.string(),
             std::ranges::count(trials, false, &Trial::is_right));
}

std::string describe_gain(const Trial& trial) {
  return fmt::format("{}{:.2f}x the default with {}",
                     trial.stage == Trial::kEstimate ? "an estimated " : "",
                     1 / trial.ratios().mean(), generators::to_string(trial.schedule));
}

}  // namespace lull::autotune
