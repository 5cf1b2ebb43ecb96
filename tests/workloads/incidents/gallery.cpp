// gallery PORT: an HTTP server with a pool of workers. "/" is healthy, and each other path has a
// fault.
#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace gallery
{

class ThreadPool
{
  public:
    explicit ThreadPool(int size)
    {
        while (size--)
            std::thread([this] { run(); }).detach();
    }

    std::future<long> submit(std::function<long()> job)
    {
        std::lock_guard<std::mutex> guard(mutex);
        jobs.emplace_back(std::move(job));
        has_jobs.notify_one();
        return jobs.back().get_future();
    }

  private:
    void run()
    {
        for (;;) {
            std::unique_lock<std::mutex> guard(mutex);
            has_jobs.wait(guard, [this] { return !jobs.empty(); });
            auto job = std::move(jobs.front());
            jobs.pop_front();
            guard.unlock();
            job();
        }
    }

    std::mutex mutex;
    std::condition_variable has_jobs;
    std::deque<std::packaged_task<long()>> jobs;
};

long scale_image(unsigned seed)
{
    std::vector<unsigned char> pixels(640 * 480);
    for (auto &pixel : pixels)
        pixel = (seed = seed * 1664525 + 1013904223) >> 24;
    long brightness = 0;
    for (int pass = 0; pass < 2; pass++)
        for (size_t at = 1; at < pixels.size(); at++)
            brightness += pixels[at] = (pixels[at - 1] + pixels[at]) / 2;
    return brightness;
}

long render_album(ThreadPool &pool)
{
    long total = scale_image(0);
    std::vector<std::future<long>> thumbnails;
    for (unsigned image = 1; image < 4; image++)
        thumbnails.push_back(pool.submit([image] { return scale_image(image); }));
    for (auto &thumbnail : thumbnails)
        total += thumbnail.get();
    return total;
}

long parse_exposure(const std::string &field)
{
    try {
        return std::stol(field);
    } catch (const std::invalid_argument &) {
        return 0;
    }
}

long read_metadata(const std::string &field, int images)
{
    long total = 0;
    while (images--)
        total += parse_exposure(field);
    return total;
}

long rebuild_index()
{
    std::vector<unsigned> keys(3'000'000);
    unsigned seed = 1;
    for (auto &key : keys)
        key = seed = seed * 1664525 + 1013904223;
    std::sort(keys.begin(), keys.end());
    return keys[keys.size() / 2];
}

// The request that finds the index expired pays for the next.
long search_tags()
{
    using namespace std::chrono;
    static std::atomic<steady_clock::time_point> expiry{steady_clock::now() + seconds(3)};
    auto now = steady_clock::now(), due = expiry.load();
    bool is_expired = now > due && expiry.compare_exchange_strong(due, now + seconds(4));
    return (is_expired ? rebuild_index() : 0) + scale_image(1);
}

long serve_client(ThreadPool &pool, int client)
{
    char request[512] = "";
    std::string method, path;
    if (read(client, request, sizeof(request) - 1) > 0)
        std::istringstream(request) >> method >> path;
    long result = path == "/album"    ? render_album(pool)
                  : path == "/upload" ? read_metadata("n/a", 3000) + scale_image(2)
                  : path == "/search"
                      ? search_tags()
                      : read_metadata("250", 3000) + parse_exposure("") + scale_image(3);
    std::string answer = "HTTP/1.0 200 OK\r\n\r\n" + std::to_string(result);
    send(client, answer.data(), answer.size(), MSG_NOSIGNAL);
    return close(client);
}

} // namespace gallery

int main(int, char **argv)
{
    sockaddr_in address{AF_INET, htons(std::stoi(argv[1])), {htonl(INADDR_LOOPBACK)}, {}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, reinterpret_cast<sockaddr *>(&address), sizeof(address)) ||
        listen(listener, 64))
        return 1;
    gallery::ThreadPool pool(4);
    for (;;) {
        int client = accept(listener, nullptr, nullptr);
        pool.submit([&pool, client] { return gallery::serve_client(pool, client); });
    }
}
